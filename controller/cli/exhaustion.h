#pragma once

namespace lockstep {

// Where a library's thread runs out of memory or threads and cannot say so, the program says it and
// ends. Its agents then clear up, and its result files hold the finished phases.
void end_on_exhaustion();

}  // namespace lockstep
