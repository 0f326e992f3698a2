#include "controller/families/net/changes.h"

#include <algorithm>
#include <utility>

#include "common/statistics.h"

namespace lockstep {
namespace {

constexpr size_t kLevelReadings = 31;
constexpr size_t kLeastReadings = 3;
constexpr Nanos kShortestLevel = 3s;
// A light probe finds CPUs asleep, and they take up to this much longer to wake.
constexpr double kWakingSlackNs = 300'000;
constexpr double kLeastLost = 3;
constexpr double kLeastLostShare = 0.005;
// Loss is over after this many probes with none.
constexpr double kCleanProbes = 100;
constexpr size_t kMostChangesKept = 64;

using Change = ChangeFinder::Change;

void keep_change(std::vector<Change>& changes, const Change& change) {
  if (changes.size() == kMostChangesKept) {
    changes.erase(
        std::ranges::min_element(changes, {}, [](const Change& one) { return one.to - one.from; }));
  }
  changes.push_back(change);
}

}  // namespace

void ChangeFinder::add(const Reading& reading) {
  now_ = reading.to;
  if (reading.answered > 0) add_latency(reading);
  add_loss(reading);
}

bool ChangeFinder::differs(double one_ns, double other_ns) const {
  const auto [least, most] = std::minmax(one_ns, other_ns);
  return least < most * (1 - margin_) && most - least > kWakingSlackNs;
}

void ChangeFinder::add_latency(const Reading& reading) {
  const double level =
      level_.size() < kLeastReadings ? reading.median_ns : median({level_.begin(), level_.end()});
  if (!differs(reading.median_ns, level)) {
    doubters_.clear();
    level_.push_back(reading.median_ns);
    if (level_.size() > kLevelReadings) level_.pop_front();
    return;
  }
  if (!doubters_.empty() && (doubters_.back().median_ns > level) != (reading.median_ns > level)) {
    doubters_.clear();
  }
  doubters_.push_back(reading);
  if (doubters_.size() >= kLeastReadings && reading.to - doubters_.front().from >= kShortestLevel) {
    change_level();
  }
}

void ChangeFinder::change_level() {
  Change change{
      .from = doubters_.front().from, .to = now_, .before = median({level_.begin(), level_.end()})};
  level_.clear();
  for (const Reading& reading : doubters_) level_.push_back(reading.median_ns);
  doubters_.clear();
  change.during = median({level_.begin(), level_.end()});
  if (!latency_changes_.empty() && latency_changes_.back().unending) {
    Change& last = latency_changes_.back();
    last.unending = false;
    last.to = change.from;
    // Going back is the end of the last change, and no other.
    if (!differs(change.during, last.before)) return;
  }
  keep_change(latency_changes_, change);
}

std::vector<Change> ChangeFinder::latency_changes() const {
  std::vector<Change> changes = latency_changes_;
  if (changes.empty() || !changes.back().unending) return changes;
  Change& last = changes.back();
  // It may have gone back too lately for that to count as a level.
  last.unending = doubters_.empty() || differs(doubters_.back().median_ns, last.before);
  last.to = last.unending ? now_ : doubters_.front().from;
  return changes;
}

std::optional<Change> ChangeFinder::LossRun::as_change(Nanos now) const {
  if (lost < kLeastLost || lost < kLeastLostShare * probes) return std::nullopt;
  // So many more probes would have shown it, had it gone on.
  const bool over = probes_since * lost / probes >= kLeastLost;
  return Change{.from = from, .to = over ? to : now, .unending = !over, .during = lost / probes};
}

void ChangeFinder::add_loss(const Reading& reading) {
  if (reading.lost > 0) {
    if (!loss_run_) loss_run_ = LossRun{.from = reading.from};
    loss_run_->to = reading.to;
    loss_run_->lost += reading.lost;
    loss_run_->probes +=
        std::exchange(loss_run_->probes_since, 0) + reading.answered + reading.lost;
    return;
  }
  if (!loss_run_) return;
  loss_run_->probes_since += reading.answered;
  if (loss_run_->probes_since < kCleanProbes) return;
  if (const std::optional<Change> loss = loss_run_->as_change(now_)) {
    keep_change(
        losses_,
        {.from = loss->from, .to = loss_run_->to, .unending = false, .during = loss->during});
  }
  loss_run_.reset();
}

std::vector<Change> ChangeFinder::losses() const {
  std::vector<Change> all = losses_;
  if (const auto open = loss_run_ ? loss_run_->as_change(now_) : std::nullopt) all.push_back(*open);
  return all;
}

}  // namespace lockstep
