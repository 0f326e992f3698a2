#include <fmt/format.h>
#include <algorithm>
#include "common/error.h"
#include "common/limits.h"
#include "common/operation_kind.h"
#include "controller/analysis/cached_share.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/knee.h"
#include "controller/analysis/sources.h"
#include "controller/search/search.h"

namespace lockstep {
namespace {

// Doubling the load must add this much to count as growth.
constexpr double kSaturationGrowth = 1.05;
// One flat step can be chance, or two agents that share a machine.
constexpr int kFlatStepsToStop = 2;

class Saturation {
 public:
  Saturation(Trial asked, const Trials& trials, Figures& results)
      : at_(std::move(asked)), trials_(trials), results_(results) {}

  void climb() {
    const SetFacts facts = trials_.inspect(at_);
    at_.settings.set("clients", "1");
    // Given, it takes the place of each host's own count.
    at_.settings.set("threads", at_.settings.text("threads"));
    try {
      run_at(at_);
      raise("clients", facts.hosts);
      if (facts.queues) raise("depth", kMaxDepth);
      raise("threads", kMaxThreads);
    } catch (...) {
      // A climb can take an hour, and the load that ends it may be the one that breaks the server.
      if (!series_.empty()) trials_.note("--saturate was cut short, so the peak may be higher");
      conclude();
      throw;
    }
    conclude();
  }

 private:
  enum Standing : uint8_t { kCached, kUnproven, kProven };

  // One test's figures, as parallel lists.
  struct Series {
    std::vector<LoadPoint> points;
    std::vector<size_t> places;
    std::vector<std::string> loads;
    // The figure when it last grew.
    double level = 0;
    Standing standing = kCached;
  };

  // Doubles the option, and leaves it at the last value that helped.
  void raise(const std::string& option, uint64_t most) {
    Trial next = at_;
    for (int flat = 0; flat < kFlatStepsToStop && next.settings.number(option) < most;) {
      next.settings.set(option, std::to_string(std::min(2 * next.settings.number(option), most)));
      if (!fits(next)) return;
      flat = run_at(next) ? 0 : flat + 1;
      // More clients cost nothing in latency of their own, and may need depth to show their worth.
      if (flat == 0 || option == "clients") at_ = next;
    }
  }

  static Standing standing_of(const pb::Measurement& figure) {
    if (is_proven(figure) || asks_for_a_cache(figure)) return kProven;
    const auto blames = [](const pb::Finding& finding) { return blames_a_cache(finding.code()); };
    return std::ranges::any_of(figure.findings(), blames) ? kCached : kUnproven;
  }

  // The steps that are proven, or failing those the ones that no finding calls cached.
  Series soundest_of(const Series& all) const {
    Standing best = kUnproven;
    for (const size_t place : all.places) best = std::max(best, standing_of(results_[place]));
    Series sound;
    for (size_t step = 0; step < all.places.size(); ++step) {
      if (standing_of(results_[all.places[step]]) < best) continue;
      sound.points.push_back(all.points[step]);
      sound.places.push_back(all.places[step]);
      sound.loads.push_back(all.loads[step]);
    }
    return sound;
  }

  void conclude() {
    for (const auto& [name, all] : series_) {
      const Series series = soundest_of(all);
      if (series.points.empty()) {
        trials_.note(fmt::format(
            "{} has no peak, since a cache had a part in every step; see the findings.", name));
        continue;
      }
      const auto [peak, knee] = find_knee(series.points);
      pb::Measurement& top = results_[series.places[peak]];
      pb::Measurement& enough = results_[series.places[knee]];

      top.add_marks("peak");
      enough.add_marks("knee");
      (*top.mutable_method())["limit"] = side_of_the_limit(top);
      std::map<double, double> best_by_load;
      for (const auto& [load, value] : series.points)
        best_by_load[load] = std::max(best_by_load[load], value);
      *top.mutable_curve() =
          make_curve({"operations in flight", "", "throughput", top.unit()}, best_by_load);
      trials_.note(fmt::format(
          "{} peaks at {} with {} (p99 {}); the least load that gives 95% of it is {} (p99 {}){}",
          name, format_value(top.value(), top.unit()), series.loads[peak],
          format_ns(top.latency_ns().p99()), series.loads[knee],
          format_ns(enough.latency_ns().p99()),
          standing_of(top) == kProven ? "" : ". That is not proven to be the disks' rate"));
    }
  }

  // A load that the space or the memory cannot take ends the climb, not the run.
  bool fits(const Trial& load) const {
    try {
      trials_.inspect(load);
      return true;
    } catch (const Error& error) {
      if (error.status() != ExitStatus::kBadInput) throw;
      trials_.note(fmt::format("--saturate stopped short of {}, so the peak may be higher: {}",
                               describe(load.settings), error.what()));
      return false;
    }
  }

  // Returns whether any test got faster.
  bool run_at(const Trial& trial) {
    const Settings& load = trial.settings;
    const auto in_flight =
        static_cast<double>(load.number("clients") * load.number("threads") * depth_of(load));
    bool grew = false;
    for (pb::Measurement& made : trials_.run(trial)) {
      const pb::Measurement& figure = results_.emplace_back(std::move(made));
      const std::string lane = param_text(figure, "case");
      if (!figure.has_value() || !figure.unit().ends_with("/s") ||
          lane == lane_of(OperationKind::kFlush))
        continue;
      Series& series = series_[lane.empty() ? figure.test() : figure.test() + " " + lane];
      series.points.push_back({in_flight, figure.value()});
      series.places.push_back(results_.size() - 1);
      series.loads.push_back(describe(load));
      // A cache's rate says nothing of whether more load would help the disks.
      if (standing_of(figure) >
          std::exchange(series.standing, std::max(series.standing, standing_of(figure))))
        series.level = 0;
      if (figure.value() <= kSaturationGrowth * series.level) continue;
      series.level = figure.value();
      grew = true;
    }
    return grew;
  }

  static std::string describe(const Settings& load) {
    return fmt::format("{} of {}{}", counted(load.number("clients"), "client"),
                       counted(load.number("threads"), "worker"),
                       load.defines("depth") ? " at depth " + load.text("depth") : "");
  }

  Trial at_;
  const Trials& trials_;
  Figures& results_;
  std::map<std::string, Series> series_;
};

// The check is of all hosts, so that one which is set up wrongly is named before any load.
void foresee_saturation(Trial& checked, const Trials& trials, Step& step) {
  step.params.set("clients", uint64_t{1});
  // An outer search may have left the space open.
  if (std::exchange(step.searches_for_space, true)) return;
  Trial heaviest = checked;
  try {
    for (uint64_t threads = checked.settings.number("threads"); threads < 2 * kMaxThreads;
         threads *= 2) {
      heaviest.settings.set("threads", std::to_string(std::min(threads, kMaxThreads)));
      step.space_bytes = std::max(step.space_bytes, trials.inspect(heaviest).space_bytes);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the climb ends at such a load too.
  }
}

}  // namespace

Search saturate_search() {
  return {
      .scope = Search::Scope::kAllTests,
      .options = {Option::flag(
                      "saturate",
                      "Raise the clients, depth and workers until throughput stops growing")
                      .setting_load()
                      .not_with("total-rate", "both set the load")
                      .not_with("keep",
                                "each load has other files, and kept ones must stay as they are")},
      .applies = [](const Trial& asked) { return asked.settings.is_on("saturate"); },
      .steer = [](const Trial& asked, const Trials& trials,
                  Figures& results) { Saturation(asked, trials, results).climb(); },
      .foresee = foresee_saturation};
}

}  // namespace lockstep
