#include "controller/families/net/watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "common/units.h"
#include "controller/analysis/interval_merger.h"
#include "controller/families/net/changes.h"
#include "controller/families/net/interface_use.h"
#include "controller/families/net/outages.h"

namespace lockstep {
namespace {

// An agent gives a probe up this long after sending it.
constexpr Nanos kLossLag = 1s;

class PairWatch {
 public:
  PairWatch(const RoundRunner& runner, const Round& pairs) : runner_(runner) {
    for (const HostPair pair : pairs) finders_.try_emplace(pair, runner.test().margin);
  }

  void add(size_t host, const pb::Interval& interval) {
    const Nanos length(interval.length_ns());
    if (!interval.last()) step_ = length;
    const Nanos from = step_ * static_cast<int64_t>(interval.index());
    // No interval comes before its end.
    if (length > 0ns) began_at_ = std::min(began_at_, monotonic_now() - from - length);
    for (const pb::Interval::Work& work : interval.work()) {
      const auto finder = finders_.find({host, std::strtoul(work.lane().c_str(), nullptr, 10)});
      if (finder == finders_.end() || length <= 0ns) continue;
      measured_.insert(finder->first);
      const uint64_t probes = work.bytes() / runner_.test().flows[0].block;
      finder->second.add({.from = from,
                          .to = from + length,
                          .answered = static_cast<double>(work.ops()),
                          .lost = static_cast<double>(probes - std::min(probes, work.ops())),
                          .median_ns = figures_of_work(work, length).p50_ns});
    }
  }

  // Loss that a dead path accounts for is left to path-failed.
  void report(const std::vector<Episode>& dead_paths, pb::Measurement& measurement) const {
    std::vector<Episode> rises;
    std::vector<Episode> falls;
    std::vector<Episode> losses;
    for (const auto& [pair, finder] : finders_) {
      for (const ChangeFinder::Change& change : finder.latency_changes()) {
        (change.during > change.before ? rises : falls).push_back(episode_of(pair, change));
      }
      for (ChangeFinder::Change change : finder.losses()) {
        change.from = std::max(0ns, change.from - kLossLag);
        if (!change.unending) change.to -= kLossLag;
        const Episode loss = episode_of(pair, change);
        if (!is_all_outage(loss, dead_paths)) losses.push_back(loss);
      }
    }
    const auto describe_latency = [](const Episode& typical) {
      return Facts{{"during_ns", typical.during}, {"before_ns", typical.before}};
    };
    const auto describe_loss = [](const Episode& typical) {
      return Facts{{"lost_percent", 100 * typical.during}};
    };
    const Nanos slack = std::max<Nanos>(step_, 1s) * 3 / 2;
    for (const std::vector<Episode>* changes : {&rises, &falls}) {
      report_incidents(gather_incidents(runner_, *changes, measured_, slack), "round-trip-moved",
                       describe_latency, measurement);
    }
    // Light loss takes a while to strike each pair.
    report_incidents(
        gather_incidents(runner_, losses, measured_, slack + (50 * runner_.test().pace_gap())),
        "probes-lost", describe_loss, measurement);
  }

 private:
  Episode episode_of(HostPair pair, const ChangeFinder::Change& change) const {
    return {pair,
            began_at_,
            began_at_ + change.from,
            began_at_ + change.to,
            change.unending,
            change.before,
            change.during};
  }

  bool is_all_outage(const Episode& loss, const std::vector<Episode>& dead_paths) const {
    Nanos dead{0};
    for (const Episode& outage : dead_paths) {
      if (outage.pair == loss.pair && outage.from < loss.to + step_ &&
          loss.from - step_ < outage.to) {
        dead += outage.to - outage.from;
      }
    }
    // Intervals blur both of its edges.
    return dead > 0ns &&
           to_seconds(dead + kLossLag) >= loss.during * to_seconds(loss.to - loss.from) / 2;
  }

  const RoundRunner& runner_;
  std::map<HostPair, ChangeFinder> finders_;
  std::set<HostPair> measured_;
  Instant began_at_ = Instant::max();
  Nanos step_{0};
};

}  // namespace

pb::Measurement watch_pairs(RoundRunner& runner, const Round& pairs) {
  PairWatch watch(runner, pairs);
  Group phase = runner.test().blank_phase();
  phase.on_interval = [&](size_t host, const pb::Interval& interval) { watch.add(host, interval); };
  phase.on_unfinished = [&](pb::Measurement& unfinished) { watch.report({}, unfinished); };
  RoundResult round = runner.run(pairs, std::move(phase));

  Outages outages(runner);
  InterfaceUse interfaces(runner);
  outages.add(round);
  interfaces.add(round);
  pb::Measurement measurement = std::move(round.total);
  outages.report(round.pairs, measurement);
  watch.report(outages.dead_paths(), measurement);
  interfaces.report(measurement);
  for (auto& [pair, figure] : round.pairs) *measurement.add_pairs() = std::move(figure);
  return measurement;
}

}  // namespace lockstep
