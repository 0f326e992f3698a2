#pragma once

#include <exception>
#include <optional>
#include <string>

namespace lockstep {

// The cause and remedy, if the error means that memory or threads have run out.
std::optional<std::string> describe_exhaustion(const std::exception& error);

// Where a library's thread meets that and cannot say so, the program says it and ends. Its agents
// then clear up, and its result files hold the finished phases.
void end_on_exhaustion();

}  // namespace lockstep
