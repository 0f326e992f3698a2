#pragma once

#include <string>
#include <vector>

namespace lockstep {

struct BundledFile {
  std::string name;
  std::string content;
};

// The agent, under the name lockstep-agent, and every shared library it loads that is not glibc's.
std::vector<BundledFile> bundle_agent(const std::string& agent_program);

}  // namespace lockstep
