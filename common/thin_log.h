#pragma once

#include <cstddef>

#include "proto/record.pb.h"

namespace lockstep {

// The most entries that a worker's progress log may bring to the controller, in a group of that
// many hosts with that many workers each.
size_t most_log_entries(size_t hosts, size_t workers);

// Keeps at most that many entries. They lie closest near the ends, since a rate's window begins
// just after a worker's start and ends just before its finish.
void thin_log(pb::Track& track, size_t most);

}  // namespace lockstep
