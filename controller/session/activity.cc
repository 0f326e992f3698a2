#include "controller/session/activity.h"

#include <algorithm>
#include <cmath>

namespace lockstep {

void ActivityTracker::enter_step(size_t step, size_t steps) {
  fixed_.step = step;
  fixed_.steps = steps;
}

void ActivityTracker::begin(const std::string& label, const Group* phase) {
  fixed_.label = label;
  samples_.clear();
  if (phase == nullptr) return;
  fixed_.test = phase->test;
  fixed_.unit = is_rate_unit(phase->unit) ? phase->unit : Unit::kOpsPerSecond;
  duration_ = phase->duration;
  stonewall_ = phase->stonewall;
}

void ActivityTracker::observe(size_t host, const pb::Progress& progress) {
  Samples& samples = samples_[host];
  const auto work = [this](const pb::Progress& sample) {
    return static_cast<double>(fixed_.unit == Unit::kBytesPerSecond ? sample.bytes()
                                                                    : sample.ops());
  };
  const double seconds = to_seconds(Nanos(progress.now_at_ns() - samples.latest.now_at_ns()));
  if (samples.latest.now_at_ns() != 0 && seconds > 0) {
    const double lately = std::max(0.0, work(progress) - work(samples.latest)) / seconds;
    // Buffered and throttled I/O come in bursts, so the rate is smoothed over about a second.
    const bool first = work(samples.latest) == 0;
    samples.rate = first ? lately : std::lerp(samples.rate, lately, std::min(seconds, 1.0));
  }
  samples.latest = progress;
}

std::optional<double> ActivityTracker::share_done(Nanos elapsed) const {
  if (duration_ > 0ns) return std::clamp(to_seconds(elapsed) / to_seconds(duration_), 0.0, 1.0);
  double share = stonewall_ || samples_.empty() ? 0 : 1;
  for (const auto& [host, samples] : samples_) {
    share = stonewall_ ? std::max(share, samples.latest.most_done())
                       : std::min(share, samples.latest.least_done());
  }
  return share > 0 ? std::optional(std::min(share, 1.0)) : std::nullopt;
}

Activity ActivityTracker::snapshot(const Coordinator& coordinator,
                                   const std::vector<HostSpec>& hosts, Instant now) const {
  using Stage = Coordinator::Stage;
  Activity activity = fixed_;
  double rate = 0;
  bool issuing = samples_.empty();
  for (size_t host = 0; host < hosts.size(); ++host) {
    const auto found = samples_.find(host);
    const bool awaited = coordinator.is_awaited(host);
    if (found == samples_.end() && !awaited) continue;
    Activity::Host& shown = activity.hosts.emplace_back(hosts[host].name, 0, 0ns, awaited);
    if (found == samples_.end() || !awaited) continue;
    rate += shown.rate = found->second.rate;
    shown.stalled = Nanos(found->second.latest.stalled_ns());
    issuing = issuing || !found->second.latest.flushing();
  }
  const Stage stage = coordinator.stage();
  if (stage == Stage::kPreparing || stage == Stage::kProbingBefore) activity.stage = "preparing";
  if (stage == Stage::kProbingAfter || stage == Stage::kCollecting) activity.stage = "settling";
  if (stage != Stage::kRunning) return activity;
  activity.stage = issuing ? "running" : "flushing";
  if (!issuing) return activity;

  const Nanos elapsed = now - coordinator.start_at();
  if (rate > 0 || elapsed > 1s) activity.rate = rate;
  activity.share_done = share_done(elapsed);
  if (const double share = activity.share_done.value_or(0); share > 0) {
    activity.time_left = from_seconds(std::min(to_seconds(elapsed) * (1 - share) / share, 1e8));
  }
  return activity;
}

}  // namespace lockstep
