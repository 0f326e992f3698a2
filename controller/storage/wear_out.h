#pragma once

#include "controller/model/group.h"

namespace lockstep {

// IO500's stonewall rule: at that time, every worker goes on to the count of the fastest, on the
// clock. It takes two phases, since the count is known only when the first has ended.

// The most operations that any one worker did.
uint64_t most_operations(const GroupRecord& record);
// As if the second phase had begun when the first ended. The details are the second's, and the
// series the first's.
GroupRecord join_phases(GroupRecord first, const GroupRecord& second);

}  // namespace lockstep
