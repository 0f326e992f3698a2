#pragma once

#include "controller/storage/source.h"

namespace lockstep {

// Whether the observer counted only the disks beneath the target.
bool counts_the_targets_disks(const pb::Measurement& measurement);

// What an observer's counters show of a figure's reads, or of its writes. It adds `server-cached`
// where that is deserved.
ShareBounds bound_by_observer(pb::Measurement& figure, const FileWork& work,
                              const Neighbours& neighbours, bool of_writes);

}  // namespace lockstep
