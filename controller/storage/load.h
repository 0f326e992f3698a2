#pragma once

#include <cstdint>
#include <vector>

#include "controller/model/group.h"
#include "controller/model/options.h"
#include "proto/shape.pb.h"

namespace lockstep {

class Session;

// How much work is offered, for every family that works on files. Each defines --rate itself.

// --total-rate, --arrivals and --latency-limit.
Options load_options();
// Throws bad_input for those that contradict each other or --rate.
void check_load(const Settings& settings);
// For those three, where they are given.
void add_load_params(Params& params, const Settings& settings);

// What --rate or --total-rate offers to these workers, whose operations average `mean_bytes`. A
// search gives its own total instead. Set first_worker for each host.
pb::Pace pace_of(const Settings& settings, uint64_t workers, double mean_bytes,
                 double searched_ops_per_s = 0);

}  // namespace lockstep
