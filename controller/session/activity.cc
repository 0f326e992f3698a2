#include "controller/session/activity.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/file_job.h"
#include "common/text.h"

namespace lockstep {

void ActivityTracker::enter_step(size_t step, size_t steps) {
  fixed_.step = step;
  fixed_.steps = steps;
}

void ActivityTracker::begin(const std::string& label) {
  fixed_.label = label;
  fixed_.loads.clear();
  fixed_.measured = false;
  samples_.clear();
  latest_interval_.clear();
  paths_.clear();
}

void ActivityTracker::begin(std::span<const Group> groups) {
  begin("");
  std::vector<std::string> labels;
  duration_ = 0ns;
  for (const Group& group : groups) {
    const std::string name = group.params.text("name");
    fixed_.loads.push_back(
        {name, group.test, is_rate_unit(group.unit) ? group.unit : Unit::kOpsPerSecond});
    fixed_.measured |= group.role == Role::kMeasured;
    const std::string& doing = group.purpose.empty() ? group.test : group.purpose;
    labels.push_back(groups.size() > 1 ? name : (name.empty() ? "" : name + ": ") + doing);
    duration_ = std::max(duration_, group.duration);
  }
  fixed_.label = name_some(labels);
  fixed_.test = fixed_.loads[0].test;
  fixed_.unit = fixed_.loads[0].unit;
  stonewall_ = groups[0].stonewall;
}

// A group with several lanes has a row for each. Flushes are no part of its rate.
void ActivityTracker::observe(size_t group, const IntervalRow& total) {
  if (total.lane == lane_of(OperationKind::kFlush)) return;
  std::optional<IntervalFigures>& latest = fixed_.loads.at(group).latest;
  if (std::exchange(latest_interval_[group], total.ends_after) != total.ends_after || !latest) {
    latest = total.figures;
    return;
  }
  latest->bytes_per_s += total.figures.bytes_per_s;
  latest->ops_per_s += total.figures.ops_per_s;
  latest->p99_ns = std::max(latest->p99_ns, total.figures.p99_ns);
}

void ActivityTracker::observe(size_t host, const pb::Progress& progress, Instant now) {
  Samples& samples = samples_[host];
  samples.heard_at = now;
  const auto work = [this](const pb::Progress& sample) {
    return static_cast<double>(fixed_.unit == Unit::kBytesPerSecond ? sample.bytes()
                                                                    : sample.ops());
  };
  const double seconds = to_seconds(Nanos(progress.now_at_ns() - samples.latest.now_at_ns()));
  // The span in which work began is partly idle, and would drag the rate down for seconds.
  if (work(samples.latest) > 0 && seconds > 0) {
    const double lately = std::max(0.0, work(progress) - work(samples.latest)) / seconds;
    // Buffered and throttled I/O come in bursts, so the rate is smoothed over about a second.
    const bool first = samples.rate == 0;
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
    if (paths_.contains(host)) shown.paths = paths_.at(host);
    if (found == samples_.end() || !awaited) continue;
    if (const Nanos silence = now - found->second.heard_at;
        silence >= telling_silence_ && coordinator.stage() == Stage::kRunning) {
      shown.silent = silence;
      issuing = true;
      // An interval is whole only once every host has sent it.
      for (Activity::Load& load : activity.loads) load.latest.reset();
      continue;
    }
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
  // Progress adds up all of a host's groups, which may have nothing in common.
  if (activity.loads.size() == 1 && (rate > 0 || elapsed > 1s)) activity.rate = rate;
  activity.share_done = share_done(elapsed);
  if (const double share = activity.share_done.value_or(0); share > 0) {
    activity.time_left = from_seconds(std::min(to_seconds(elapsed) * (1 - share) / share, 1e8));
  }
  return activity;
}

}  // namespace lockstep
