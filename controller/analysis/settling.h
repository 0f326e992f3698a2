#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "proto/result.pb.h"

namespace lockstep {

// The user's own rule for when a rate has settled: over the latest stretch, its widest departure
// from the mean, or its slope in a second, is within a limit.
class Settling {
 public:
  // From "iops:2%", "bw:1m", "iops-slope:10" or "bw-slope:0.1%". Throws bad_input.
  Settling(const std::string& rule, Nanos window, Nanos skipped);

  struct Verdict {
    bool holds = false;
    // The stretch that was judged, and the means over it.
    double from_s = 0;
    double to_s = 0;
    double bytes_per_s = 0;
    double ops_per_s = 0;
    double departure = 0;
    double slope = 0;
    // Whichever of those two the rule is about, in the limit's unit.
    double criterion = 0;
  };
  // Nothing until the series covers a whole stretch.
  std::optional<Verdict> judge(const pb::Series& series) const;

 private:
  bool of_bytes_ = false;
  bool of_slope_ = false;
  bool in_percent_ = false;
  double limit_ = 0;
  double window_s_;
  double skipped_s_;
};

// Adds the last verdict to the evidence, and the finding `unsteady` unless it holds.
void add_settling(pb::Measurement& figure, const std::optional<Settling::Verdict>& verdict);

}  // namespace lockstep
