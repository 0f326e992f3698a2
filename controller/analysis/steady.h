#pragma once

#include <optional>
#include <string>
#include "common/clock.h"
#include "controller/analysis/measure.h"

namespace lockstep {

// Of the time that is allowed for it, a run waits at least this share for a rate to change.
inline constexpr double kLeastShareOfWait = 0.25;

// When a rate counts as steady: over the latest stretch of its series, it keeps close to its mean.
class SteadyRule {
 public:
  // SNIA's rule for storage, with the series' points as its rounds: over five of them, the range is
  // within 20% of their mean, and the fitted line moves by at most 10% of it.
  SteadyRule() = default;
  // The user's own, from "iops:2%", "bw:1m", "iops-slope:10" or "bw-slope:0.1%". It limits the
  // widest departure from the mean, or the slope in a second. Throws bad_input.
  SteadyRule(const std::string& rule, Nanos window, Nanos skipped);

  struct Verdict {
    bool holds = false;
    // What was judged, and the means over it.
    Stretch stretch;
    double bytes_per_s = 0;
    double ops_per_s = 0;
    double departure = 0;
    double slope = 0;
    // Whichever of those two the user's rule is about, in the limit's unit.
    double criterion = 0;
  };
  // Both give nothing until the series covers a whole stretch.
  std::optional<Verdict> latest(const pb::Series& series) const;
  // Of the last stretch that holds, or else the latest.
  std::optional<Verdict> final(const pb::Series& series) const;

  // The user's own rule leaves the figure that of the whole run.
  bool is_users() const { return limit_ > 0; }
  // Adds the finding `unsteady` unless the verdict holds, and for the user's rule its evidence.
  void report(pb::Measurement& figure, const std::optional<Verdict>& verdict) const;

 private:
  std::optional<Verdict> judge(const pb::Series& series, size_t end) const;

  bool of_bytes_ = false;
  bool of_slope_ = false;
  bool in_percent_ = false;
  double limit_ = 0;
  double window_s_ = 0;
  double skipped_s_ = 0;
};

}  // namespace lockstep
