#pragma once

#include "controller/storage/source.h"

namespace lockstep {

// Adds `contended` where the device, the mount, the link or the observed server moved more than
// the work can account for, with `other_traffic_share` as its evidence.
void find_contended(pb::Measurement& measurement, const FileWork& work,
                    const Neighbours& neighbours);

// The counters of all users' traffic serve only that judgement, and would clutter the evidence.
void drop_neighbour_counters(pb::Measurement& measurement);

}  // namespace lockstep
