#pragma once

#include "agent/core/permissions.h"

namespace lockstep {

// The descriptor on which a runner finds its agent.
inline constexpr int kRunnerSocket = 3;

// Obeys the agent until it says End or dies, undoes what the run did, and exits.
[[noreturn]] void serve_as_runner(const Permissions& permissions, const std::string& journal_path);

}  // namespace lockstep
