#pragma once

#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// Adds slow-link for each host with a port or a PCIe slot that, by its inventory, trained at a
// lower rate than the one of that name on most other hosts.
void find_slow_training(const pb::Result& run, const std::vector<size_t>& hosts,
                        pb::Measurement& measurement);

}  // namespace lockstep
