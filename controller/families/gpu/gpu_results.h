#pragma once

#include <functional>

#include "controller/families/gpu/gpu_hosts.h"

namespace lockstep {

// The measurement, with a figure for each device.
pb::Measurement measure_gpus(const Group& phase, const GroupRecord& record, const FleetGpus& fleet);

// Names each device that is slow beside others of its model, both in the result and in a retest.
// `margin` is the share of their speed that it may lack.
void name_slow_gpus(pb::Measurement& result, const GroupRecord& record, double margin,
                    const std::function<pb::Measurement()>& retest);

}  // namespace lockstep
