#pragma once

#include "proto/record.pb.h"

namespace lockstep {

// Adds the counts, and merges the histograms bucket by bucket. It leaves the lane's name alone.
void add_interval_work(pb::Interval::Work& total, const pb::Interval::Work& part);

}  // namespace lockstep
