#include "controller/search/latency_limit.h"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <set>
#include "common/error.h"
#include "controller/analysis/cached_share.h"
#include "controller/analysis/findings.h"
#include "controller/search/search.h"

namespace lockstep {
namespace {

// For a percentile that takes many operations.
constexpr Nanos kLongestConfirmation = 2min;
constexpr double kLeastCarriedShare = 0.95;
// Shares of the ceiling that are all tried, so that the curve has a shape, and so that one unlucky
// trial does not send the search far down.
constexpr std::array kLadder = {0.3, 0.6, 0.85};
constexpr size_t kMostShortTrials = 7;
constexpr double kCloseEnough = 1.04;
// Shares of the best short trial, for each longer run in turn.
constexpr std::array kRetreats = {1.0, 0.92, 0.75};

const std::map<std::string, double (pb::Latency::*)() const>& limit_statistics() {
  using L = pb::Latency;
  static const std::map<std::string, double (L::*)() const> kStatistics = {
      {"mean", &L::mean}, {"p50", &L::p50},     {"p90", &L::p90},
      {"p99", &L::p99},   {"p99.9", &L::p999},  {"p99.99", &L::p9999},
      {"p999", &L::p999}, {"p9999", &L::p9999}, {"max", &L::max}};
  return kStatistics;
}

// Under too much load, what is still queued at the end shows in no latency.
bool was_carried(const pb::Measurement& trial, double offered_ops_per_s, bool poisson) {
  const double chance = poisson ? 3 / std::sqrt(std::max(trial.ops(), 1.0)) : 0;
  return trial.ops_per_s() >= offered_ops_per_s * std::min(kLeastCarriedShare, 1 - chance);
}

// Finds the highest load that meets the limit, in at most 11 phases.
class LoadSearch {
 public:
  LoadSearch(const Trial& asked, const Trials& trials, Figures& results)
      : asked_(asked),
        trials_(trials),
        results_(results),
        limit_(parse_latency_limit(asked.settings.text("latency-limit"))),
        longer_(asked.settings.has("duration") ? asked.settings.duration("duration")
                                               : kUsualConfirmation),
        shorter_(std::clamp<Nanos>(longer_ / 5, std::min<Nanos>(longer_ / 2, 1s), 60s)) {}

  void find() {
    run_at(0, false);
    if (!last().has_value()) return;
    ceiling_ = last().ops_per_s();
    while (const std::optional<double> load = next_short_trial()) {
      const bool met = run_at(*load, false);
      if (has_lost_a_host()) return;
      tried_.insert(*load);
      if (met) best_ = std::max(best_, *load);
    }
    if (best_ == 0) throw no_load_meets();
    double most = best_;
    for (const double retreat : kRetreats) {
      const bool met = run_at(std::min(best_ * retreat, most), true);
      if (has_lost_a_host()) return;
      if (met) return state_answer();
      // Storage that has slowed since the short trials shows by how much.
      if (last().ops() > 0 && last().ops_per_s() < kLeastCarriedShare * load_)
        most = kLadder.back() * last().ops_per_s();
    }
    throw no_load_meets();
  }

 private:
  pb::Measurement& last() const { return headline_of(results_); }
  // The survivors are another system.
  bool has_lost_a_host() const { return !last().has_value() && !last().lost_hosts().empty(); }

  std::optional<double> next_short_trial() const {
    if (tried_.size() < kLadder.size()) return ceiling_ * kLadder.at(tried_.size());
    if (tried_.size() == kMostShortTrials) return std::nullopt;
    // Fewer operations than these say little about a percentile.
    const double lightest =
        std::min(std::max(ceiling_ / 50, 50 / to_seconds(shorter_)), ceiling_ * kLadder[0] / 2);
    if (best_ == 0) return tried_.contains(lightest) ? std::nullopt : std::optional(lightest);
    const auto above = tried_.upper_bound(best_);
    const double missed = above == tried_.end() ? ceiling_ : *above;
    return missed <= best_ * kCloseEnough ? std::nullopt : std::optional(std::sqrt(best_ * missed));
  }

  // Returns whether it met the limit.
  bool run_at(double load, bool confirms) {
    Trial trial =
        confirms ? asked_
                 : asked_.probe(asked_.test(), load > 0 ? "trying " + format_value(load, "op/s")
                                                        : "finding the ceiling");
    trial.next_test = asked_.next_test;
    trial.duration = confirms ? longer_ : shorter_;
    if (confirms && !asked_.settings.has("duration")) {
      const Nanos enough = from_seconds(1.1 * fewest_operations_for(limit_.statistic) / load);
      trial.duration = std::clamp<Nanos>(enough, longer_, kLongestConfirmation);
    }
    trial.ops_per_s = load_ = load;
    results_ = trials_.run(trial);
    ++phases_;
    if (load > 0) latency_by_load_[load] = limit_.read_from(last());
    return last().ops() > 0 && limit_.is_met_by(last()) &&
           was_carried(last(), load, asked_.settings.text("arrivals") == "poisson");
  }

  Error no_load_meets() const {
    const bool too_slow = !limit_.is_met_by(last());
    const std::string outcome =
        too_slow
            ? fmt::format("had a {} of {}", limit_.statistic, format_ns(limit_.read_from(last())))
            : "was carried at only " + format_value(last().ops_per_s(), "op/s");
    const std::string wanted =
        fmt::format("{} of {}", limit_.statistic, format_duration(limit_.most));
    if (best_ > 0) {
      return failure(
          fmt::format("{} met a {} only in short trials: over a longer run even {} {}; raise "
                      "--latency-limit, or "
                      "find what else uses the storage",
                      last().test(), wanted, format_value(load_, "op/s"), outcome));
    }
    return bad_input(
        fmt::format("{} cannot meet a {}: even the lightest load, {}, {}; {}", last().test(),
                    wanted, format_value(load_, "op/s"), outcome,
                    too_slow ? "raise --latency-limit"
                             : "raise --duration, or find what else uses the host or the storage"));
  }

  void state_answer() const {
    pb::Measurement& found = last();
    if (found.ops() < fewest_operations_for(limit_.statistic)) {
      add_finding(found, "few-for-percentile",
                  {{"ops", found.ops()},
                   {"statistic", limit_.statistic},
                   {"wanted", fewest_operations_for(limit_.statistic)}});
    }
    if (found.method().contains("latency")) add_finding(found, "buffered-latency");
    found.add_marks("within-limit");
    *found.mutable_curve() =
        make_curve({"offered load", "op/s", limit_.statistic + " latency", "ns"}, latency_by_load_);
    found.mutable_evidence()->insert(
        {{"search_phases", phases_},
         {"latency_limit_ns", static_cast<double>(limit_.most.count())},
         {"unpaced_ops_per_s", ceiling_}});
    if (load_ > 0.9 * ceiling_) {
      found.add_notes(
          "the workers were near their own limit; raise --threads or --depth to see whether the "
          "storage can do more");
    }
    const std::string bytes = found.unit() == "op/s"
                                  ? ""
                                  : fmt::format(" ({})", format_value(found.value(), found.unit()));
    trials_.note(fmt::format(
        "{} carries {}{} with a {} of {}, within the limit of {}. With no limit on the rate it "
        "reached {}.{}",
        found.test(), format_value(found.ops_per_s(), "op/s"), bytes, limit_.statistic,
        format_ns(limit_.read_from(found)), format_duration(limit_.most),
        format_value(ceiling_, "op/s"),
        is_proven(found) || asks_for_a_cache(found) ? "" : " A cache may have helped."));
  }

  const Trial& asked_;
  const Trials& trials_;
  Figures& results_;
  const LatencyLimit limit_;
  const Nanos longer_;
  const Nanos shorter_;
  // The rate with no pace at all, the last load, and the highest that a short trial has met.
  double ceiling_ = 0;
  double load_ = 0;
  double best_ = 0;
  double phases_ = 0;
  std::set<double> tried_;
  std::map<double, double> latency_by_load_;
};

}  // namespace

double LatencyLimit::read_from(const pb::Measurement& figure) const {
  return (figure.latency_ns().*limit_statistics().at(statistic))();
}

double fewest_operations_for(const std::string& statistic) {
  // With three times as many as it leaves out, and none too slow, it holds 95 times in 100.
  static const std::map<std::string, double> kFewest = {
      {"p90", 30}, {"p99", 300}, {"p99.9", 3e3}, {"p999", 3e3}, {"p99.99", 3e4}, {"p9999", 3e4}};
  return kFewest.contains(statistic) ? kFewest.at(statistic) : 1;
}

LatencyLimit parse_latency_limit(std::string_view text) {
  const std::vector<std::string> halves = split(lower_case(text), ':');
  // A bare number would be seconds, which nobody means here.
  if (halves.size() == 2 && limit_statistics().contains(halves[0]) && halves[1].ends_with('s')) {
    const LatencyLimit limit{halves[0], parse_duration(halves[1])};
    if (limit.most > 0ns) return limit;
  }
  throw bad_input(fmt::format(
      "--latency-limit {} is not a statistic and a time; write it as in p99:5ms, with mean, p50, "
      "p90, p99, p99.9, p99.99 or max",
      printable(text.substr(0, 60))));
}

Search latency_limit_search() {
  return {.scope = Search::Scope::kOneTest,
          .options = {Option::words("latency-limit", "LIMIT",
                                    "Find the highest rate that meets this: p99:5ms")
                          .setting_load()
                          .not_with("rate total-rate", "both set the load")
                          .not_with("io-size ops loops", "each load runs for a time")
                          .not_with("tests=cachesize,find,train", "that test sets its own pace")},
          .applies = [](const Trial& asked) { return asked.settings.is_on("latency-limit"); },
          .steer = [](const Trial& asked, const Trials& trials,
                      Figures& results) { LoadSearch(asked, trials, results).find(); },
          .foresee = [](Trial& checked, const Trials&,
                        Step&) { parse_latency_limit(checked.settings.text("latency-limit")); }};
}

}  // namespace lockstep
