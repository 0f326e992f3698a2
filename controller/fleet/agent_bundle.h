#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace lockstep {

struct BundledFile {
  std::string name;
  std::string content;
};

// What --push copies: lockstep-agent, and each shared library of its that is not part of glibc.
// The agent for another architecture lies in a directory of that name beside this program.
class AgentBundles {
 public:
  // `machine` is as uname -m prints it. Any thread may call this.
  const std::vector<BundledFile>& for_machine(const std::string& machine);

 private:
  std::mutex mutex_;
  std::map<std::string, std::vector<BundledFile>> by_machine_;
};

}  // namespace lockstep
