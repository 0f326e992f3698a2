#include "controller/families/net/watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "common/statistics.h"
#include "common/units.h"
#include "controller/analysis/interval_merger.h"
#include "controller/families/net/changes.h"
#include "controller/families/net/interface_use.h"
#include "controller/families/net/outages.h"
#include "controller/families/net/routes.h"
#include "controller/families/net/watch_events.h"

namespace lockstep {
namespace {

// An agent gives a probe up this long after sending it.
constexpr Nanos kLossLag = 1s;
constexpr size_t kRecentBursts = 63;

class PairWatch {
 public:
  PairWatch(const RoundRunner& runner, const Round& pairs) : runner_(runner) {
    for (const HostPair pair : pairs) pairs_.try_emplace(pair, runner.test().margin);
  }

  void add(size_t host, const pb::Interval& interval) {
    const Nanos length(interval.length_ns());
    if (!interval.last()) step_ = length;
    const Nanos from = step_ * static_cast<int64_t>(interval.index());
    // No interval comes before its end.
    if (length > 0ns) began_at_ = std::min(began_at_, monotonic_now() - from - length);
    for (const pb::Interval::Work& work : interval.work()) {
      const auto finder = pairs_.find({host, std::strtoul(work.lane().c_str(), nullptr, 10)});
      if (finder == pairs_.end() || length <= 0ns) continue;
      measured_.insert(finder->first);
      const uint64_t probes = work.bytes() / runner_.test().flows[0].block;
      finder->second.add({.from = from,
                          .to = from + length,
                          .answered = static_cast<double>(work.ops()),
                          .lost = static_cast<double>(probes - std::min(probes, work.ops())),
                          .median_ns = figures_of_work(work, length).p50_ns});
      events_.hear_of(finder->first, false);
      heard_at_[host] = monotonic_now();
      paths_.reset();
    }
  }

  void add_burst(size_t host, const pb::BurstTime& burst) {
    const HostPair pair{host, burst.peer()};
    if (!pairs_.contains(pair)) return;
    PathHealth& health = pairs_.at(pair);
    const auto took_ns = static_cast<double>(std::max<int64_t>(burst.took_ns(), 1));
    health.add_burst(took_ns,
                     recent_bursts_.empty()
                         ? std::nullopt
                         : std::optional(median({recent_bursts_.begin(), recent_bursts_.end()})));
    recent_bursts_.push_back(took_ns);
    if (recent_bursts_.size() > kRecentBursts) recent_bursts_.pop_front();
    events_.hear_of(pair, true);
    follow_narrowing(pair, health);
  }

  WatchEvents& events() { return events_; }

  const std::map<size_t, LivePaths>& live_paths() {
    if (paths_) return *paths_;
    struct Probes {
      double lost = 0;
      double all = 0;
      std::vector<double> round_trips;
    };
    std::map<size_t, Probes> by_host;
    const Instant stale = monotonic_now() - (2 * step_) - 500ms;
    for (const auto& [pair, health] : pairs_) {
      const ChangeFinder::Reading& latest = health.latest();
      if (heard_at_[pair.from] < stale || latest.answered + latest.lost == 0) continue;
      for (Probes* probes : {&by_host[pair.from], &by_host[pair.to]}) {
        probes->lost += latest.lost;
        probes->all += latest.lost + latest.answered;
        if (latest.answered > 0) probes->round_trips.push_back(latest.median_ns);
      }
    }
    paths_.emplace();
    for (const auto& [host, probes] : by_host)
      (*paths_)[host] = {probes.lost / probes.all, probes.round_trips.empty()
                                                       ? std::nullopt
                                                       : std::optional(median(probes.round_trips))};
    return *paths_;
  }

  // Seconds from one bandwidth probe of a pair to its next.
  size_t cycle = 0;

  // Loss that a dead path accounts for is left to path-failed.
  void report(const std::vector<Episode>& dead_paths, pb::Measurement& measurement) const {
    std::vector<Episode> rises;
    std::vector<Episode> falls;
    std::vector<Episode> losses;
    for (const auto& [pair, health] : pairs_) {
      const ChangeFinder& finder = health.changes();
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
    std::vector<Episode> narrowings;
    for (const auto& [pair, episode] : narrowings_) {
      narrowings.emplace_back(episode).round_began_at = began_at_;
      if (episode.unending) narrowings.back().to = monotonic_now();
    }
    // A pair's turn comes once in a cycle.
    report_incidents(
        gather_incidents(runner_, narrowings, measured_, std::chrono::seconds(cycle + 1)),
        "link-narrowed",
        [](const Episode& typical) {
          return Facts{{"during_bytes_per_s", typical.during},
                       {"before_bytes_per_s", typical.before}};
        },
        measurement);
  }

 private:
  // Only a pair's latest is kept, so that memory stays flat.
  void follow_narrowing(HostPair pair, const PathHealth& health) {
    const Instant now = monotonic_now();
    const auto open = narrowings_.find(pair);
    const bool is_narrow = health.trouble() == Trouble::kNarrow;
    if (open != narrowings_.end() && open->second.unending) {
      open->second.to = now;
      open->second.unending = is_narrow;
    } else if (is_narrow) {
      const double bytes = 1e9 * static_cast<double>(runner_.test().flows.back().block);
      narrowings_[pair] = {
          pair, {}, now, now, true, bytes / health.usual_burst_ns(), bytes / health.burst_ns()};
    }
  }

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
  PairHealth pairs_;
  WatchEvents events_{runner_, pairs_};
  std::map<size_t, Instant> heard_at_;
  std::optional<std::map<size_t, LivePaths>> paths_;
  std::deque<double> recent_bursts_;
  std::map<HostPair, Episode> narrowings_;
  std::set<HostPair> measured_;
  Instant began_at_ = Instant::max();
  Nanos step_{0};
};

// Gives each pair a second of the cycle in which neither host has another. Returns the cycle.
size_t share_out_bursts(RoundRunner& runner, const Round& pairs) {
  std::set<std::pair<size_t, size_t>> taken;
  std::map<HostPair, size_t> turns;
  size_t cycle = 1;
  for (const HostPair pair : pairs) {
    size_t& turn = turns[pair];
    while (taken.contains({pair.from, turn}) || taken.contains({pair.to, turn})) ++turn;
    taken.insert({{pair.from, turn}, {pair.to, turn}});
    cycle = std::max(cycle, turn + 1);
  }
  runner.give_turns(std::move(turns), cycle);
  return cycle;
}

// A path that is still down must not end in success.
void report_dead_paths(Session& session, const std::vector<WatchEvents::Alarm>& alarms) {
  for (const WatchEvents::Alarm& alarm : alarms) {
    if (alarm.trouble != Trouble::kFailed) continue;
    session.report_error(failure(fmt::format("net.watch: at the end, no probe was answered for {}; "
                                             "check the links and switches there",
                                             alarm.part.subject))
                             .on_host(alarm.part.hosts.front()));
  }
}

}  // namespace

pb::Measurement watch_pairs(RoundRunner& runner, const Round& pairs) {
  PairWatch watch(runner, pairs);
  Group phase = runner.test().blank_phase();
  phase.on_interval = [&](size_t host, const pb::Interval& interval) { watch.add(host, interval); };
  phase.on_unfinished = [&](pb::Measurement& unfinished) { watch.report({}, unfinished); };
  phase.ends_at_interrupt = true;
  phase.live_paths = [&] { return watch.live_paths(); };
  phase.steering = {.on_note =
                        [&](size_t host, const Any& note) {
                          watch.add_burst(host, unpack<pb::BurstTime>(note));
                          return std::vector<Assignment>();
                        },
                    .on_tick =
                        [&] {
                          watch.events().raise_what_is_due();
                          return std::vector<Assignment>();
                        },
                    .status = [test = phase.test] { return test; }};
  if (runner.test().flows.size() > 1) watch.cycle = share_out_bursts(runner, pairs);
  RoundResult round = runner.run(pairs, std::move(phase));
  watch.events().raise_the_rest();

  Outages outages(runner);
  InterfaceUse interfaces(runner);
  outages.add(round);
  interfaces.add(round);
  pb::Measurement measurement = std::move(round.total);
  outages.report(round.pairs, measurement);
  watch.report(outages.dead_paths(), measurement);
  interfaces.report(measurement);
  if (!runner.session().is_muted()) report_dead_paths(runner.session(), watch.events().standing());
  if (!runner.session().is_interrupted()) find_lossy_routes(runner, measurement);
  for (auto& [pair, figure] : round.pairs) *measurement.add_pairs() = std::move(figure);
  return measurement;
}

}  // namespace lockstep
