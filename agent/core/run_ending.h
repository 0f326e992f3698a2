#pragma once

#include <atomic>

namespace lockstep {

// Set in a runner once its one run is over. Whatever waits for a server to return gives up then.
inline std::atomic<bool> run_is_ending = false;

}  // namespace lockstep
