#include "controller/plan/net/diagnosis.h"

#include <fmt/format.h>

#include "common/statistics.h"
#include "common/units.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/peers.h"
#include "controller/plan/net/culprits.h"

namespace lockstep {
namespace {

// These bound the time that retests add, however much is wrong.
constexpr size_t kMostRetests = 16;
constexpr size_t kRetestsPerHost = 2;
constexpr size_t kMostRerunRounds = 2;
// Round trips differ by this much with the CPUs that their ends happen to run on.
constexpr double kLatencySlackNs = 100'000;
// Agents on one machine are joined by no wire. If they are this busy, the CPU sets their pace.
constexpr double kBusyShareOnOneMachine = 0.4;
// Even so, a busy machine must not hide a link that is this many times slower than the rest.
constexpr double kWidestGapFromCpu = 5;

class Diagnosis {
 public:
  Diagnosis(RoundRunner& runner, const std::vector<Round>& rounds, PairFigures& pairs,
            pb::Measurement& measurement)
      : runner_(runner),
        test_(runner.test()),
        rounds_(rounds),
        pairs_(pairs),
        result_(measurement) {}

  void run() {
    std::vector<double> values;
    for (const auto& [pair, figure] : pairs_) {
      if (!figure.has_value()) continue;
      measured_.insert(pair);
      values.push_back(figure.value());
    }
    if (values.size() < 2) return;
    reference_ = yardstick().reference(values);
    (*result_.mutable_method())["margin"] = format_share(test_.margin);
    for (const HostPair pair : measured_) {
      if (is_slow(pair, pairs_[pair], reference_)) suspects_.insert(pair);
    }
    retest_suspects();
    for (const Culprit& culprit : find_culprits(measured_, confirmed_)) report(culprit);
    // The pairs of an incast or a fanout share one link by design.
    if (test_.is_bandwidth() && test_.pattern != "incast" && test_.pattern != "fanout") {
      rerun_rounds_of_recovered();
      if (test_.pattern == "bisect" && !has_finding(result_, "oversubscribed")) test_whole_cut();
    }
    note_the_rest();
  }

 private:
  Yardstick yardstick() const {
    return {.higher_is_better = test_.is_bandwidth(), .margin = test_.margin};
  }
  std::string unit_suffix() const { return test_.is_bandwidth() ? "_bytes_per_s" : "_ns"; }
  std::string show(double value) const {
    return test_.is_bandwidth() ? format_bit_rate(value) : format_ns(value);
  }

  bool is_slow(HostPair pair, const pb::PairFigure& figure, double reference) const {
    if (!figure.has_value()) return false;
    if (test_.is_bandwidth() && figure.value() * kWidestGapFromCpu < reference &&
        figure.value() < (1 - test_.margin) * reference) {
      return true;
    }
    if (runner_.is_one_machine(pair) &&
        evidence_in(figure.evidence(), "busiest_worker_share") >= kBusyShareOnOneMachine) {
      return false;
    }
    return yardstick().is_slow(figure.value(), reference) &&
           (test_.is_bandwidth() || figure.value() > reference + kLatencySlackNs);
  }

  double slowness(HostPair pair) const {
    return test_.is_bandwidth() ? -pairs_.at(pair).value() : pairs_.at(pair).value();
  }

  pb::PairFigure run_alone(HostPair pair) {
    pb::PairFigure alone = runner_.run({pair}, test_.duration, "retesting a pair").pairs[pair];
    if (alone.has_value())
      (*pairs_[pair].mutable_evidence())["alone" + unit_suffix()] = alone.value();
    return alone;
  }

  // False if the pair was not slow alone.
  bool retest(HostPair pair) {
    ++retests_;
    const bool slow = is_slow(pair, run_alone(pair), reference_);
    (slow ? confirmed_ : recovered_).insert(pair);
    return slow;
  }

  // A few of a host's pairs stand for the rest. Where they recover, the others are judged singly.
  void retest_suspects() {
    for (const Culprit& culprit : find_culprits(measured_, suspects_)) {
      if (culprit.kind == Culprit::Kind::kLink || retests_ + kRetestsPerHost > kMostRetests)
        continue;
      const HostPair first = culprit.pairs.front();
      const auto has_other_peer = [&](HostPair pair) {
        return pair.from + pair.to != first.from + first.to;
      };
      if (retest(first) && retest(*std::ranges::find_if(culprit.pairs.rbegin(),
                                                        culprit.pairs.rend(), has_other_peer))) {
        confirmed_.insert(culprit.pairs.begin(), culprit.pairs.end());
      }
    }
    std::vector<HostPair> rest = untested();
    std::ranges::stable_sort(rest, std::greater(),
                             [this](HostPair pair) { return slowness(pair); });
    for (const HostPair pair : rest) {
      if (retests_ < kMostRetests) retest(pair);
    }
  }

  std::vector<HostPair> untested() const {
    std::vector<HostPair> rest;
    std::ranges::copy_if(suspects_, std::back_inserter(rest), [this](HostPair pair) {
      return !confirmed_.contains(pair) && !recovered_.contains(pair);
    });
    return rest;
  }

  // A pair that is normal alone was either crowded out or unlucky. Only the first happens twice.
  void rerun_rounds_of_recovered() {
    std::vector<HostPair> crowded;
    size_t reruns = 0;
    const auto has_recovered = [this](HostPair pair) { return recovered_.contains(pair); };
    for (const Round& round : rounds_) {
      if (round.size() < 2 || std::ranges::none_of(round, has_recovered)) continue;
      if (++reruns > kMostRerunRounds) break;
      for (const auto& [pair, again] :
           runner_.run(round, test_.duration, "retesting a round").pairs) {
        if (has_recovered(pair) && is_slow(pair, again, reference_)) crowded.push_back(pair);
      }
    }
    if (!crowded.empty()) report_crowded(crowded);
  }

  // Across an oversubscribed cut every pair is equally slow, so none stands out.
  void test_whole_cut() {
    std::vector<HostPair> healthy;
    std::ranges::set_difference(measured_, suspects_, std::back_inserter(healthy));
    if (healthy.size() < 2) return;
    std::ranges::sort(healthy, {}, [this](HostPair pair) { return slowness(pair); });
    const double alone = run_alone(healthy.front()).value();
    if (is_slow(healthy.front(), pairs_[healthy.front()], alone)) report_crowded(healthy);
  }

  std::vector<std::string> mark_slow(const std::vector<HostPair>& slow) {
    std::set<size_t> hosts;
    for (const HostPair pair : slow) {
      (*pairs_[pair].mutable_evidence())["slow"] = 1;
      hosts.insert({pair.from, pair.to});
    }
    std::vector<std::string> names;
    names.reserve(hosts.size());
    for (const size_t host : hosts) names.push_back(runner_.name_of(host));
    return names;
  }

  std::vector<std::string> names_of(const std::vector<HostPair>& some) const {
    std::vector<std::string> names;
    names.reserve(some.size());
    for (const HostPair pair : some) names.push_back(runner_.name_of(pair));
    return names;
  }

  void report_crowded(const std::vector<HostPair>& crowded) {
    const pb::PairFigure& first = pairs_[crowded.front()];
    add_finding(result_, "oversubscribed",
                fmt::format("{}: slow only beside other pairs ({} against {} alone); look for an "
                            "uplink that they share",
                            name_some(names_of(crowded)), show(first.value()),
                            show(evidence_in(first.evidence(), "alone" + unit_suffix()))),
                mark_slow(crowded));
  }

  void report(const Culprit& culprit) {
    mark_slow(culprit.pairs);
    std::vector<double> values;
    values.reserve(culprit.pairs.size());
    for (const HostPair pair : culprit.pairs) values.push_back(pairs_[pair].value());
    const std::string verdict = fmt::format(
        "{}, where the best quarter of pairs reach {}, and is slow when retested alone (margin {})",
        show(median(values)), show(reference_), format_share(test_.margin));
    if (culprit.kind == Culprit::Kind::kLink) {
      const HostPair pair = culprit.pairs.front();
      add_finding(result_, "slow-link",
                  fmt::format("{} gives {}; check the path in that direction",
                              runner_.name_of(pair), verdict),
                  {runner_.name_of(pair.from), runner_.name_of(pair.to)});
      return;
    }
    constexpr std::array kSides = {"with", "when sending to", "when receiving from"};
    const std::string& name = runner_.name_of(culprit.host);
    add_finding(result_, "slow-host",
                fmt::format("{}, {} its peers, gives {}; check its cable, port and network card",
                            name, kSides.at(static_cast<size_t>(culprit.kind)), verdict),
                {name});
  }

  void note_the_rest() {
    std::vector<HostPair> passing;
    std::ranges::copy_if(recovered_, std::back_inserter(passing), [this](HostPair pair) {
      return !pairs_[pair].evidence().contains("slow");
    });
    if (!passing.empty()) {
      result_.add_notes("Slow at first, but not when retested alone: " +
                        name_some(names_of(passing)));
    }
    if (const std::vector<HostPair> rest = untested(); !rest.empty()) {
      result_.add_notes(fmt::format("Slow too, but beyond the limit of {} retests: {}",
                                    kMostRetests, name_some(names_of(rest))));
    }
  }

  RoundRunner& runner_;
  const NetTest& test_;
  const std::vector<Round>& rounds_;
  PairFigures& pairs_;
  pb::Measurement& result_;
  // The upper quartile of speed, since the median pair may be a faulty one.
  double reference_ = 0;
  std::set<HostPair> measured_;
  std::set<HostPair> suspects_;
  // Slow alone too, and not.
  std::set<HostPair> confirmed_;
  std::set<HostPair> recovered_;
  size_t retests_ = 0;
};

}  // namespace

void diagnose_pairs(RoundRunner& runner, const std::vector<Round>& rounds, PairFigures& pairs,
                    pb::Measurement& measurement) {
  Diagnosis(runner, rounds, pairs, measurement).run();
}

}  // namespace lockstep
