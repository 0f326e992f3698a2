#pragma once

#include <optional>
#include <string>

#include "common/histogram.h"
#include "controller/model/group.h"
#include "proto/result.pb.h"

namespace lockstep {

// In seconds from the start of a phase.
struct Stretch {
  double from_s = 0;
  double to_s = 0;
};

struct Reckoning {
  // Only this lane. By default, all of them as one.
  std::optional<std::string> lane;
  // The work at the wall may not be paid for yet, as with buffered writes.
  bool overall_headline = false;
  // The headline is of this stretch alone, in which the rate was steady.
  std::optional<Stretch> steady;
};

// The rates, latency, timeline, evidence and figures by host, with the limit and the findings that
// concern any test: late-start, stalled and cpu-quota. See findings.h for the others.
pb::Measurement measure(const Group& phase, const GroupRecord& record,
                        const Reckoning& reckoning = {});

// A measurement with only its test, params and unit.
pb::Measurement blank_measurement(const Group& phase);

// The histogram must not be empty. `scale` is nanoseconds for each of its units.
pb::Latency summarise_latency(const Histogram& histogram, double scale = 1);
void copy_buckets(const pb::Histogram& from, pb::Distribution& to, double scale = 1);

}  // namespace lockstep
