#include "controller/search/accelerators.h"
#include <algorithm>
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "controller/search/search.h"

namespace lockstep {
namespace {

constexpr int kMostFeedTrials = 7;
constexpr int kMostFeedConfirmations = 4;
// Closer than a thirtieth is within the noise of a trial.
constexpr uint64_t kFeedResolution = 30;

// Finds the most accelerators that are busy enough. The last trial confirms the answer.
class AcceleratorSearch {
 public:
  AcceleratorSearch(const Trial& asked, const Trials& trials, Figures& results)
      : asked_(asked),
        trials_(trials),
        results_(results),
        wanted_(asked.settings.percent("utilisation") / 100) {
    const Nanos longer =
        asked.settings.has("duration") ? asked.settings.duration("duration") : kUsualTrainingTime;
    shorter_ = std::min(longer, std::max<Nanos>(longer / 4, 500ms));
  }

  void find() {
    Trial ceiling = asked_.probe("read", "finding the ceiling");
    ceiling.duration = shorter_ / 2;
    const double bytes_per_s = run_for_headline(trials_, ceiling).value();
    const SetFacts facts = trials_.inspect(asked_);
    const double guess = bytes_per_s / facts.operation_bytes /
                         files_per_s_of_an_accelerator(asked_.settings) / wanted_;
    const uint64_t most = facts.most_accelerators;
    const uint64_t fed = confirm(narrow_down(
        std::clamp<uint64_t>(static_cast<uint64_t>(std::min(guess, 1e9)), 1, most), most));
    pb::Measurement& last = headline_of(results_);
    if (by_rate_) (*last.mutable_evidence())["accelerators_by_rate"] = *by_rate_;
    if (fed == most) {
      add_finding(last, "no-more-readers", {{"accelerators", static_cast<double>(most)}});
    } else if (limited_by_cpus_ && !has_finding(last, "cpu-bound")) {
      add_finding(last, "busy-readers");
    }
  }

 private:
  // Gives their utilisation, or nothing if a host was lost.
  std::optional<double> feed(uint64_t count, bool confirms) {
    Trial trial =
        confirms ? asked_ : asked_.probe(asked_.test(), "trying " + counted(count, "accelerator"));
    if (!confirms) trial.duration = shorter_;
    trial.accelerators = count;
    results_ = trials_.run(trial);
    const std::optional<double> utilisation =
        counter_of(headline_of(results_), "utilisation_share");
    if (!utilisation || *utilisation >= wanted_) return utilisation;
    by_rate_ = static_cast<double>(count) * *utilisation / wanted_;
    limited_by_cpus_ = has_finding(headline_of(results_), "cpu-bound");
    return utilisation;
  }

  uint64_t narrow_down(uint64_t count, uint64_t most) {
    uint64_t passed = 0;
    uint64_t failed = most + 1;
    for (int round = 0; round < kMostFeedTrials; ++round) {
      const std::optional<double> utilisation = feed(count, false);
      if (!utilisation) break;
      (*utilisation < wanted_ ? failed : passed) = count;
      // Accelerators that had to wait are near the edge.
      uint64_t next = *utilisation < (1 + wanted_) / 2 ? count
                      : by_rate_                       ? (passed + failed) / 2
                                                       : 2 * count;
      if (*utilisation < wanted_) next = static_cast<uint64_t>(by_rate_.value_or(0));
      const uint64_t step = std::max<uint64_t>(passed / kFeedResolution, 1);
      if (failed <= passed + step) break;
      count = std::clamp(next, passed + step, failed - 1);
    }
    return passed > 0 ? passed : count;
  }

  // 0 if even one is not fed.
  uint64_t confirm(uint64_t count) {
    for (int round = 0; round < kMostFeedConfirmations; ++round) {
      const std::optional<double> utilisation = feed(count, true);
      if (utilisation >= wanted_) return count;
      if (!utilisation || count == 1) break;
      // The storage is slowing down, so each retreat is longer.
      const auto next = static_cast<uint64_t>(by_rate_.value_or(0));
      count = std::clamp<uint64_t>(next - (next * round / 8), 1, count - 1);
    }
    return 0;
  }

  const Trial& asked_;
  const Trials& trials_;
  Figures& results_;
  double wanted_;
  Nanos shorter_;
  // How many the rate of the last trial that failed would feed.
  std::optional<double> by_rate_;
  bool limited_by_cpus_ = false;
};

}  // namespace

double files_per_s_of_an_accelerator(const Settings& settings) {
  return static_cast<double>(settings.number("batch")) /
         static_cast<double>(settings.number("samples-per-file")) /
         to_seconds(settings.duration("compute"));
}

Search accelerators_search() {
  return {.scope = Search::Scope::kOneTest,
          .applies =
              [](const Trial& asked) {
                return std::ranges::count(asked.tests, "train") > 0 &&
                       !asked.settings.is_on("accelerators");
              },
          .steer = [](const Trial& asked, const Trials& trials,
                      Figures& results) { AcceleratorSearch(asked, trials, results).find(); }};
}

}  // namespace lockstep
