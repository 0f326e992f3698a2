#include "controller/families/net/path_health.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lockstep {
namespace {

constexpr double kLostOfADeadPath = 5;
constexpr double kLeastLostToTell = 3;
// Loss is over once so many more losses would have been expected, or after so many probes.
constexpr double kMissedLosses = 8;
constexpr double kMostCleanProbes = 200;
constexpr double kNarrowingFactor = 4;
// A quicker block says more about the CPUs than about the link.
constexpr double kLeastTellingBurstNs = 25e6;
// TCP's slow start alone takes about half as many.
constexpr double kLeastRoundTripsOfANarrowLink = 16;

}  // namespace

void PathHealth::add(const ChangeFinder::Reading& reading) {
  changes_.add(reading);
  if (reading.answered + reading.lost == 0) return;
  latest_ = reading;
  lost_in_a_row_ = reading.answered > 0 ? 0 : lost_in_a_row_ + reading.lost;
  if (lost_in_a_row_ >= kLostOfADeadPath) outage_until_ = reading.to + 2s;
  follow_loss(reading);
  const std::vector<ChangeFinder::Change> moves = changes_.latency_changes();
  slowing_.reset();
  if (!moves.empty() && moves.back().unending && moves.back().during > moves.back().before)
    slowing_ = moves.back();
}

void PathHealth::follow_loss(const ChangeFinder::Reading& reading) {
  const bool is_of_an_outage = reading.from < outage_until_;
  if (!is_of_an_outage && reading.lost > 0) {
    lost_ += reading.lost;
    probes_ += std::exchange(clean_probes_, 0) + reading.answered + reading.lost;
    if (reading.answered > 0) ++lossy_readings_;
    return;
  }
  if (lost_ > 0) clean_probes_ += reading.answered;
  if (is_of_an_outage ||
      (lost_ > 0 && clean_probes_ >= std::min(kMissedLosses / lost_share(), kMostCleanProbes)))
    lost_ = probes_ = clean_probes_ = lossy_readings_ = 0;
}

void PathHealth::add_burst(double took_ns, std::optional<double> peers_ns) {
  burst_ns_ = took_ns;
  if (usual_burst_ns_ == 0) {
    const bool is_bound_by_link = took_ns > kLeastRoundTripsOfANarrowLink * latest_.median_ns;
    usual_burst_ns_ = is_bound_by_link ? std::min(took_ns, peers_ns.value_or(took_ns)) : took_ns;
  }
  is_narrow_ = took_ns > std::max(kNarrowingFactor * usual_burst_ns_, kLeastTellingBurstNs);
  if (!is_narrow_) usual_burst_ns_ = std::lerp(usual_burst_ns_, took_ns, 0.2);
}

Trouble PathHealth::trouble() const {
  if (lost_in_a_row_ >= kLostOfADeadPath) return Trouble::kFailed;
  if (lost_ >= kLeastLostToTell && lossy_readings_ >= 2) return Trouble::kLossy;
  if (is_narrow_) return Trouble::kNarrow;
  return slowing_ ? Trouble::kSlow : Trouble::kNone;
}

}  // namespace lockstep
