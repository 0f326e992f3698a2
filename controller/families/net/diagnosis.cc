#include "controller/families/net/diagnosis.h"

#include <fmt/format.h>

#include "common/statistics.h"
#include "common/units.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/suspects.h"
#include "controller/families/net/culprits.h"

namespace lockstep {
namespace {

// These bound the time that retests add, however much is wrong.
constexpr size_t kMostRetests = 16;
constexpr size_t kRetestsPerHost = 2;
constexpr size_t kMostRerunRounds = 2;
constexpr size_t kPortsInARetest = 3;
constexpr double kCrowdedShareOfBorder = 0.4;
// Round trips differ by this much with the CPUs that their ends happen to run on.
constexpr double kLatencySlackNs = 100'000;
// Agents on one machine are joined by no wire. If they are this busy, the CPU sets their pace.
constexpr double kBusyShareOnOneMachine = 0.4;
// Even so, a busy machine must not hide a link that is this many times slower than the rest.
constexpr double kWidestGapFromCpu = 5;
constexpr double kLongestWaitForCpuNs = 20e6;

class Diagnosis {
 public:
  Diagnosis(RoundRunner& runner, const std::vector<Round>& rounds, PairFigures& pairs,
            const std::map<HostPair, double>& values, pb::Measurement& measurement)
      : runner_(runner),
        test_(runner.test()),
        rounds_(rounds),
        pairs_(pairs),
        result_(measurement),
        suspects_(values, yardstick(), [this](HostPair pair, double reference) {
          return is_slow(pair, pairs_[pair], reference);
        }) {
    for (const auto& [pair, value] : values) measured_.insert(pair);
  }

  void run() {
    (*result_.mutable_method())["margin"] = format_share(test_.margin);
    retest_suspects();
    for (const Culprit& culprit : find_culprits(measured_, suspects_.confirmed(), hosts()))
      report(culprit);
    if (!slow_routes_.empty()) {
      report_slow_routes();
    } else if (test_.is_bandwidth() && !test_.is_crowded()) {
      rerun_rounds_of_cleared();
      if (test_.pattern == "bisect" && !has_finding(result_, "oversubscribed")) test_whole_cut();
    }
    suspects_.add_notes(result_, [this](HostPair pair) { return runner_.name_of(pair); });
  }

 private:
  Yardstick yardstick() const {
    return {.higher_is_better = test_.is_bandwidth(), .margin = test_.margin};
  }
  const std::vector<HostSpec>& hosts() const { return runner_.session().hosts(); }
  std::string unit_suffix() const { return test_.is_bandwidth() ? "_bytes_per_s" : "_ns"; }

  bool is_slow(HostPair pair, const pb::PairFigure& figure, double reference) const {
    if (!figure.has_value() || !yardstick().is_slow(figure.value(), reference)) return false;
    if (test_.is_bandwidth() && figure.value() * kWidestGapFromCpu < reference) return true;
    if (!test_.is_bandwidth() &&
        figure.value() > (reference * kWidestGapFromCpu) + kLongestWaitForCpuNs)
      return true;
    if (runner_.is_one_machine(pair) &&
        evidence_in(figure.evidence(), "busiest_worker_share") >= kBusyShareOnOneMachine) {
      return false;
    }
    return test_.is_bandwidth() || figure.value() > reference + kLatencySlackNs;
  }

  pb::PairFigure run_alone(HostPair pair) {
    pb::PairFigure alone = runner_.run({pair}, test_.duration, "retesting a pair").pairs[pair];
    if (alone.has_value()) {
      (*pairs_[pair].mutable_evidence())["alone" + unit_suffix()] = alone.value();
    }
    return alone;
  }

  // False if the pair was not slow alone. Each retest has a new source port, and so perhaps
  // another of several routes.
  bool retest(HostPair pair) {
    ++retests_;
    const auto first_port =
        static_cast<uint32_t>(evidence_in(pairs_[pair].evidence(), "source_port"));
    for (size_t tries = 0; tries < (first_port > 0 ? kPortsInARetest : 1); ++tries) {
      if (is_slow(pair, run_alone(pair), suspects_.reference())) continue;
      suspects_.clear(pair);
      if (first_port > 0 &&
          is_slow(pair, runner_.run_from_port(pair, first_port), suspects_.reference()))
        slow_routes_.push_back(pair);
      return false;
    }
    suspects_.confirm(pair);
    return true;
  }

  void report_slow_routes() {
    for (const HostPair pair : slow_routes_) suspects_.confirm(pair);
    const pb::PairFigure& first = pairs_[slow_routes_.front()];
    add_finding(result_, "slow-route",
                {{"pairs", name_some(names_of(slow_routes_))},
                 {"own_rate", first.value()},
                 {"port", evidence_in(first.evidence(), "source_port")},
                 {"alone_rate", evidence_in(first.evidence(), "alone" + unit_suffix())}},
                mark_slow(slow_routes_));
  }

  // A few of a host's pairs stand for the rest. Where they recover, the others are judged singly.
  void retest_suspects() {
    for (const Culprit& culprit : find_culprits(measured_, suspects_.all(), hosts())) {
      if (culprit.kind == Culprit::Kind::kLink || retests_ + kRetestsPerHost > kMostRetests) {
        continue;
      }
      const HostPair first = culprit.pairs.front();
      const auto has_other_peer = [&](HostPair pair) {
        return pair.from + pair.to != first.from + first.to;
      };
      if (retest(first) && retest(*std::ranges::find_if(culprit.pairs.rbegin(),
                                                        culprit.pairs.rend(), has_other_peer))) {
        for (const HostPair pair : culprit.pairs) suspects_.confirm(pair);
      }
    }
    for (const HostPair pair : suspects_.untested()) {
      if (retests_ < kMostRetests) retest(pair);
    }
  }

  // Pairs that share a link take turns to lose, but their sum stays as it was.
  bool is_slow_on_average(const PairFigures& round, double alone) const {
    double sum = 0;
    std::vector<HostPair> counted;
    for (const auto& [pair, figure] : round) {
      const bool can_be_fast =
          suspects_.sound().contains(pair) || suspects_.cleared().contains(pair);
      if (!figure.has_value() || !can_be_fast) continue;
      sum += figure.value();
      counted.push_back(pair);
    }
    return counted.size() > 1 && std::ranges::all_of(counted, [&](HostPair pair) {
             pb::PairFigure average = round.at(pair);
             average.set_value(sum / static_cast<double>(counted.size()));
             return is_slow(pair, average, alone);
           });
  }

  // A pair that is normal alone was either crowded out or unlucky. Only the first happens twice.
  void rerun_rounds_of_cleared() {
    std::vector<HostPair> crowded;
    size_t reruns = 0;
    const auto is_cleared = [this](HostPair pair) { return suspects_.cleared().contains(pair); };
    for (const Round& round : rounds_) {
      if (round.size() < 2 || std::ranges::none_of(round, is_cleared)) continue;
      if (++reruns > kMostRerunRounds) break;
      const PairFigures again = runner_.run(round, test_.duration, "retesting a round").pairs;
      for (const auto& [pair, figure] : again) {
        if (!is_cleared(pair)) continue;
        const double alone = evidence_in(pairs_[pair].evidence(), "alone" + unit_suffix());
        if (is_slow(pair, figure, suspects_.reference()) || is_slow_on_average(again, alone))
          crowded.push_back(pair);
      }
    }
    for (const HostPair pair : crowded) suspects_.confirm(pair);
    if (!crowded.empty()) report_crowded(crowded);
  }

  // Across an oversubscribed cut even the fastest pair is slow, so none need stand out.
  void test_whole_cut() {
    std::vector<HostPair> healthy(suspects_.sound().begin(), suspects_.sound().end());
    healthy.insert(healthy.end(), suspects_.cleared().begin(), suspects_.cleared().end());
    if (healthy.size() < 2) return;
    std::ranges::sort(healthy, std::greater(),
                      [this](HostPair pair) { return pairs_[pair].value(); });
    const double alone = run_alone(healthy.front()).value();
    if (!is_slow(healthy.front(), pairs_[healthy.front()], alone)) return;
    for (const HostPair pair : std::set(suspects_.cleared())) suspects_.confirm(pair);
    report_crowded(healthy);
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
    // Which pairs lose depends on their round, so all that were ever slow tell the border.
    std::set<HostPair> ever_slow = suspects_.all();
    ever_slow.insert(crowded.begin(), crowded.end());
    const auto border = worst_crossing(hosts(), measured_, ever_slow, kCrowdedShareOfBorder);
    const bool is_shared = border && std::ranges::all_of(crowded, [&](HostPair pair) {
                             return std::ranges::count(border->pairs, pair) > 0;
                           });
    add_finding(result_, "shared-uplink",
                {{"pairs", is_shared ? "traffic " + border->where : name_some(names_of(crowded))},
                 {"together_rate", first.value()},
                 {"alone_rate", evidence_in(first.evidence(), "alone" + unit_suffix())}},
                mark_slow(crowded));
  }

  void report(const Culprit& culprit) {
    mark_slow(culprit.pairs);
    std::vector<double> values;
    values.reserve(culprit.pairs.size());
    for (const HostPair pair : culprit.pairs) values.push_back(pairs_[pair].value());
    Facts facts = {{"own_rate", median(values)},
                   {"peer_rate", suspects_.reference()},
                   {"margin_share", test_.margin}};
    if (culprit.kind == Culprit::Kind::kLink) {
      const HostPair pair = culprit.pairs.front();
      facts["subject"] = runner_.name_of(pair);
      add_finding(result_, "slow-pair", facts,
                  {runner_.name_of(pair.from), runner_.name_of(pair.to)});
      return;
    }
    if (culprit.kind == Culprit::Kind::kCrossing) {
      std::vector<std::string> names;
      names.reserve(culprit.group.size());
      for (const size_t host : culprit.group) names.push_back(runner_.name_of(host));
      const bool is_all = culprit.pairs.size() == suspects_.confirmed().size();
      facts["pairs"] = fmt::format("{}{}", is_all ? "all " : "", culprit.pairs.size());
      facts["where"] = culprit.where;
      add_finding(result_, "slow-crossing", facts, names);
      return;
    }
    const std::string& name = runner_.name_of(culprit.host);
    facts["subject"] = fmt::format("traffic {} {}", culprit.side(), name);
    facts["advice"] =
        advice_on_slow_host(runner_.session().result(), culprit.host, peers_of(culprit.host),
                            "its cable, port and network card");
    add_finding(result_, "slow-traffic", facts, {name});
  }

  std::set<size_t> peers_of(size_t host) const {
    std::set<size_t> peers;
    for (const HostPair pair : measured_) peers.insert({pair.from, pair.to});
    peers.erase(host);
    return peers;
  }

  RoundRunner& runner_;
  const NetTest& test_;
  const std::vector<Round>& rounds_;
  PairFigures& pairs_;
  pb::Measurement& result_;
  Suspects<HostPair> suspects_;
  std::set<HostPair> measured_;
  size_t retests_ = 0;
  std::vector<HostPair> slow_routes_;
};

}  // namespace

void diagnose_pairs(RoundRunner& runner, const std::vector<Round>& rounds, PairFigures& pairs,
                    const std::set<HostPair>& explained, pb::Measurement& measurement) {
  std::map<HostPair, double> values;
  for (const auto& [pair, figure] : pairs) {
    if (figure.has_value() && !explained.contains(pair)) values[pair] = figure.value();
  }
  if (values.size() >= 2) Diagnosis(runner, rounds, pairs, values, measurement).run();
}

}  // namespace lockstep
