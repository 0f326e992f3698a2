#include "controller/compare/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "common/text.h"
#include "controller/analysis/figure_facts.h"
#include "controller/compare/differences.h"
#include "controller/compare/subject_labels.h"
#include "controller/model/run_status.h"
#include "controller/report/exact.h"
#include "controller/report/matrix.h"
#include "controller/report/params.h"
#include "controller/store/digest.h"
#include "controller/store/run_facts.h"
#include "controller/store/subjects.h"

namespace lockstep {
namespace {

using Verdict = Comparison::Verdict;

constexpr uint32_t kPastRuns = 30;

// Any fall counts: a packet that is one byte too large is lost.
bool has_smaller_mtu(const pb::Measurement& before, const pb::Measurement& after) {
  const auto has_finding = [](const pb::Measurement& m) {
    return std::ranges::count(finding_codes(m), "mtu") > 0;
  };
  if (has_finding(after) && !has_finding(before)) return true;
  if (after.test() != "net.mtu") return false;
  std::map<std::pair<std::string, std::string>, double> sizes;
  for (const pb::PairFigure& pair : before.pairs()) sizes[{pair.from(), pair.to()}] = pair.value();
  const auto fell = [&](const pb::PairFigure& pair) {
    return pair.has_value() && pair.value() < sizes[{pair.from(), pair.to()}];
  };
  return (after.has_value() && after.value() < before.value()) ||
         std::ranges::any_of(after.pairs(), fell);
}

Comparison::Pair pair_up(const pb::Measurement& before, const pb::Measurement& after,
                         std::string label) {
  Comparison::Pair pair{&before, &after, std::move(label)};
  if (before.has_value() && after.has_value()) {
    pair.change =
        before.value() == after.value() ? 0 : (after.value() - before.value()) / before.value();
  }
  pair.doubt = disqualifying_finding(after);
  if (pair.doubt.empty() && has_smaller_mtu(before, after)) pair.doubt = "mtu";
  // An old figure from a broken path is a true one to improve on.
  const std::string old_doubt = disqualifying_finding(before);
  if (pair.doubt.empty() && !is_network_fault(old_doubt)) pair.doubt = old_doubt;
  return pair;
}

// Adds the figures that one pair's headlines hide.
class HiddenFigures {
 public:
  HiddenFigures(Comparison& comparison, size_t whole)
      : comparison_(comparison), whole_(whole), headline_(comparison.pairs[whole]) {}

  // The median pair hides the slowest, and the slowest hides a faster one that fell.
  void add_network_pairs() {
    const pb::Measurement& before = *headline_.before;
    const pb::Measurement& after = *headline_.after;
    if (before.pairs_size() < 2 || after.pairs_size() < 2) return;
    const pb::PairFigure& slowest = worst_pair(after);
    if (slowest.has_value() && worst_pair(before).has_value()) {
      add(after.unit(), worst_pair(before).value(), slowest.value(),
          fmt::format("slowest pair (now {} -> {})", slowest.from(), slowest.to()));
    }
    add_most_changed_pair(slowest);
  }

  // A rate that was asked for hides how it was served.
  void add_paced_latency() {
    const pb::Measurement& before = *headline_.before;
    const pb::Measurement& after = *headline_.after;
    if (after.has_offered() && after.unit() != "ns" && before.has_latency_ns() &&
        after.has_latency_ns()) {
      add("ns", before.latency_ns().p50(), after.latency_ns().p50(), "median latency");
    }
  }

  // A round trip is that of the probes which came back.
  void add_answered_probes() {
    const auto least_answered = [](const pb::Measurement& figure) {
      double loss = counter_of(figure, "loss_share").value_or(0);
      for (const pb::PairFigure& pair : figure.pairs())
        loss = std::max(loss, counter_of(pair, "loss_share").value_or(0));
      return 100 * (1 - loss);
    };
    const double was = least_answered(*headline_.before);
    const double is = least_answered(*headline_.after);
    if (headline_.after->unit() == "ns" && was > 0 && std::min(was, is) < 100)
      add("%", was, is, "probes answered on the worst pair");
  }

 private:
  void add_most_changed_pair(const pb::PairFigure& slowest) {
    std::map<std::pair<std::string, std::string>, double> old_values;
    for (const pb::PairFigure& pair : headline_.before->pairs()) {
      if (pair.value() > 0) old_values[{pair.from(), pair.to()}] = pair.value();
    }
    const double worse_way = lower_is_better(*headline_.after) ? 1 : -1;
    std::vector<double> changes;
    const pb::PairFigure* worst = nullptr;
    double worst_change = 0;
    for (const pb::PairFigure& pair : headline_.after->pairs()) {
      const auto old = old_values.find({pair.from(), pair.to()});
      if (old == old_values.end()) continue;
      double change = std::numeric_limits<double>::infinity();
      if (pair.value() > 0)
        change = changes.emplace_back(worse_way * std::log(pair.value() / old->second));
      if (change <= worst_change) continue;
      worst = &pair;
      worst_change = change;
    }
    if (worst == nullptr) return;
    const double was = old_values.at({worst->from(), worst->to()});
    const bool shown =
        worst == &slowest && slowest.has_value() && was == worst_pair(*headline_.before).value();
    if (shown) return;
    add(headline_.after->unit(), was,
        worst->has_value() ? std::optional(worst->value()) : std::nullopt,
        fmt::format("pair {} -> {}", worst->from(), worst->to()))
        .noise = noise_among(changes);
  }

  const pb::Measurement& figure(const std::string& unit, std::optional<double> value) {
    pb::Measurement& made = *comparison_.hidden.emplace_back(std::make_unique<pb::Measurement>());
    made.set_test(headline_.after->test());
    made.set_unit(unit);
    if (value) made.set_value(*value);
    return made;
  }

  Comparison::Pair& add(const std::string& unit, double was, std::optional<double> is,
                        const std::string& name) {
    Comparison::Pair& pair = comparison_.pairs.emplace_back(
        pair_up(figure(unit, was), figure(unit, is), headline_.label + ", " + name));
    pair.part_of = whole_;
    return pair;
  }

  Comparison& comparison_;
  size_t whole_;
  Comparison::Pair headline_;
};

// For each old figure, the place of its new one, or -1. Figures of the same subject pair first. The
// rest may be of the same work on another target or other hosts, as when two filers are compared.
std::vector<int> twins_of(const std::array<const pb::Result*, 2>& results,
                          const std::array<std::vector<Subject>, 2>& subjects) {
  std::vector<int> twins(subjects[0].size(), -1);
  std::array<std::set<int>, 2> paired;
  for (int round = 0; round < 4; ++round) {
    // In the order of their identities, so that the order of a plan's tests plays no part.
    std::array<std::map<std::string, std::map<std::string, int>>, 2> waiting;
    for (size_t side = 0; side < 2; ++side) {
      for (int place = 0; place < results.at(side)->results_size(); ++place) {
        if (paired.at(side).contains(place)) continue;
        const Subject& subject = subjects.at(side)[place];
        const std::array keys = {subject.identity, subject.work + subject.description.target(),
                                 subject.work, identity_of(results.at(side)->results(place))};
        waiting.at(side)[keys.at(round)][subject.identity] = place;
      }
    }
    for (const auto& [key, old_ones] : waiting[0]) {
      auto twin = waiting[1][key].begin();
      for (auto old = old_ones.begin(); old != old_ones.end() && twin != waiting[1][key].end();
           ++old, ++twin) {
        twins[old->second] = twin->second;
        paired[0].insert(old->second);
        paired[1].insert(twin->second);
      }
    }
  }
  return twins;
}

void pair_measurements(Comparison& comparison, const pb::Result& before, const pb::Result& after) {
  const std::array subjects = {subjects_of(before), subjects_of(after)};
  const std::vector<int> twins = twins_of({&before, &after}, subjects);
  const std::set<int> paired(twins.begin(), twins.end());
  std::vector<const pb::FigureHistory*> shown;
  for (const Subject& subject : subjects[0]) shown.push_back(&subject.description);
  for (int place = 0; place < after.results_size(); ++place) {
    if (!paired.contains(place)) shown.push_back(&subjects[1][place].description);
  }
  const std::vector<std::string> labels = labels_of(shown);
  comparison.only_after.assign(labels.begin() + before.results_size(), labels.end());
  for (int place = 0; place < before.results_size(); ++place) {
    const pb::Measurement& old = before.results(place);
    if (twins[place] < 0) {
      comparison.only_before.push_back(labels[place]);
      if (old.has_value() && !subjects[0][place].description.is_occasional()) ++comparison.missing;
      continue;
    }
    Comparison::Pair& pair =
        comparison.pairs.emplace_back(pair_up(old, after.results(twins[place]), labels[place]));
    pair.identity = subjects[0][place].identity;
    if (!pair.change) continue;
    HiddenFigures hidden(comparison, comparison.pairs.size() - 1);
    hidden.add_network_pairs();
    hidden.add_paced_latency();
    hidden.add_answered_probes();
  }
}

void estimate_noise(Comparison& comparison, const pb::FigureHistories& past) {
  std::map<std::string, std::vector<double>> past_values;
  for (const pb::FigureHistory& figure : past.figures()) {
    std::vector<double>& values = past_values[subject_identity(figure)];
    for (const auto& point : figure.points()) {
      if (point.doubt().empty()) values.push_back(point.value());
    }
  }
  for (Comparison::Pair& pair : comparison.pairs) {
    if (!pair.change) continue;
    const Comparison::Pair* whole = pair.part_of ? &comparison.pairs[*pair.part_of] : nullptr;
    std::span<const double> earlier;
    if (whole == nullptr) earlier = past_values[pair.identity];
    auto noise = noise_between(*pair.before, *pair.after, earlier, comparison.pairs.size());
    // One network pair varies no less than the median of them all.
    if (whole != nullptr && whole->noise && whole->after->unit() == pair.after->unit()) {
      noise = whole->noise;
    }
    if (noise && (!pair.noise || noise->ratio > pair.noise->ratio)) pair.noise = noise;
  }
}

Verdict verdict_on(const Comparison::Pair& pair, double tolerance) {
  // So that a change of exactly the tolerance passes, however it was rounded.
  constexpr double kRounding = 1e-12;
  if (!pair.after->has_value() || !pair.doubt.empty()) return Verdict::kFail;
  if (pair.worse_by() > tolerance + kRounding) {
    return pair.within_noise() ? Verdict::kCannotTell : Verdict::kFail;
  }
  const bool could_hide_it =
      pair.noise_share() > tolerance && pair.worse_by() + pair.noise_share() > tolerance;
  return could_hide_it ? Verdict::kCannotTell : Verdict::kPass;
}

void apply_tolerance(Comparison& comparison, const pb::Result& after, double tolerance) {
  std::map<std::string, size_t> failed;
  if (comparison.missing > 0) failed["missing from the new run"] = comparison.missing;
  for (Comparison::Pair& pair : comparison.pairs) {
    pair.verdict = verdict_on(pair, tolerance);
    if (pair.verdict != Verdict::kFail) continue;
    if (!pair.after->has_value()) {
      ++failed["missing from the new run"];
    } else if (pair.doubt == "mtu") {
      ++failed["with a smaller MTU"];
    } else if (!pair.doubt.empty()) {
      ++failed[fmt::format("with the finding '{}'", pair.doubt)];
    } else {
      ++failed[fmt::format("worse by more than {:g}%", tolerance * 100)];
    }
  }
  std::vector<std::string>& failures = comparison.failures;
  for (const auto& [why, count] : failed) failures.push_back(counted(count, "figure") + " " + why);
  if (std::ranges::none_of(comparison.pairs,
                           [](const auto& pair) { return pair.change.has_value(); })) {
    failures.emplace_back("no figures to compare");
  }
  if (!has_status(after, RunStatus::kOk)) {
    failures.push_back(fmt::format("the new run's status is '{}'", after.status()));
  } else if (has_violations(after)) {
    failures.emplace_back("the new run has violations of integrity");
  } else if (!std::ranges::all_of(after.checks(), &pb::Verdict::passed)) {
    failures.emplace_back("the new run did not pass its checks");
  }
}

}  // namespace

double Comparison::Pair::worse_by() const {
  if (before->has_value() && !after->has_value()) return std::numeric_limits<double>::infinity();
  return lower_is_better(*after) ? change.value_or(0) : -change.value_or(0);
}

double Comparison::Pair::noise_share() const {
  if (!noise) return 0;
  return lower_is_better(*after) ? noise->ratio - 1 : 1 - (1 / noise->ratio);
}

bool Comparison::Pair::within_noise() const {
  return change && noise && std::abs(std::log1p(*change)) <= std::log(noise->ratio);
}

Verdict Comparison::verdict() const {
  if (!failures.empty()) return Verdict::kFail;
  return worst() == nullptr ? Verdict::kPass : worst()->verdict;
}

const Comparison::Pair* Comparison::worst() const {
  const auto found = std::ranges::max_element(pairs, {}, [](const Pair& pair) {
    return std::tuple(pair.verdict, is_network_fault(pair.doubt),
                      pair.worse_by() > 0 && !pair.within_noise(), pair.worse_by());
  });
  return found == pairs.end() ? nullptr : &*found;
}

Comparison compare_results(const pb::Result& before, const pb::Result& after,
                           std::optional<double> tolerance, const pb::FigureHistories& past) {
  Comparison comparison{.tolerance = tolerance};
  pair_measurements(comparison, before, after);
  estimate_noise(comparison, past);
  if (tolerance) apply_tolerance(comparison, after, *tolerance);
  comparison.settings = changed_settings(before, after);
  comparison.inventory = changed_inventory(before, after);
  return comparison;
}

pb::FigureHistories runs_leading_to(const pb::Result& before, Archive& archive) {
  pb::FigureQuery query;
  *query.mutable_filter()->mutable_labels() = before.labels();
  query.set_like_run(before.run_id());
  query.set_until(before.run_id());
  query.set_limit(kPastRuns);
  return archive.figures(query);
}

}  // namespace lockstep
