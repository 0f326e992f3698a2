#pragma once

#include <optional>

namespace lockstep {

// How many CPUs' worth of time this process's cgroups allow, if they set a limit.
std::optional<double> cpu_quota();

}  // namespace lockstep
