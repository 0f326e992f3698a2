#pragma once

#include <string>
#include <vector>

#include "agent/core/run_context.h"
#include "common/descriptor.h"

namespace lockstep {

// A straggler is a runner whose run is over, and whose flush the kernel will not break off. Its
// writes would slow the next run on that file system.

// Waits for those of this machine to end, and throws if they take long. It also notes the file
// system as one that this run uses.
void await_stragglers(int place, const std::string& path, RunContext& context);

// Shows later runs, for as long as the result is open, that this process is one. It touches no
// file system.
std::vector<Descriptor> announce_straggler(RunContext& context);

// Empties the files that this run has removed and still holds open, which drops the data that a
// flush has yet to write.
void drop_unwritten_data(RunContext& context);

}  // namespace lockstep
