#include "controller/compare/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "common/text.h"
#include "common/units.h"
#include "controller/report/exact.h"
#include "controller/report/matrix.h"
#include "controller/report/params.h"
#include "controller/report/run_facts.h"

namespace lockstep {
namespace {

using NamedFacts = std::map<std::string, std::string>;

// Gathers differences, each once, with all the places where it was seen.
class DifferenceList {
 public:
  void compare(const NamedFacts& before, const NamedFacts& after, const std::string& where) {
    NamedFacts either = before;
    either.insert(after.begin(), after.end());
    for (const auto& [name, fact] : either) {
      const std::string was = before.contains(name) ? before.at(name) : "none";
      const std::string is = after.contains(name) ? after.at(name) : "none";
      if (was != is) places_[{name, was, is}].insert(where);
    }
  }

  std::vector<Comparison::Difference> list() const {
    std::vector<Comparison::Difference> all;
    all.reserve(places_.size());
    for (const auto& [key, where] : places_) {
      all.push_back({key[0], key[1], key[2], {where.begin(), where.end()}});
    }
    return all;
  }

 private:
  std::map<std::array<std::string, 3>, std::set<std::string>> places_;
};

// For each test, every value that each parameter and each fact of method took.
std::map<std::string, NamedFacts> settings_by_test(const pb::Result& result) {
  std::map<std::string, NamedFacts> settings;
  for (const Measurements& group : group_by_test(result)) {
    std::map<std::string, std::set<std::pair<double, std::string>>> values;
    for (const pb::Measurement* m : group) {
      for (const auto& [name, value] : m->params()) {
        values[name].emplace(value.number_value(), format_param(name, value));
      }
      for (const auto& [name, text] : m->method()) {
        if (name != "seed" && !m->params().contains(name)) values[name].emplace(0, text);
      }
    }
    for (const auto& [name, taken] : values) {
      std::string& text = settings[group[0]->test()][name];
      for (const auto& [order, shown] : taken) text += text.empty() ? shown : ", " + shown;
    }
  }
  return settings;
}

std::map<std::string, NamedFacts> facts_by_host(const pb::Result& result) {
  std::map<std::string, NamedFacts> facts;
  for (const auto& [fact, by_host] : inventory_of(result)) {
    for (const auto& [host, value] : by_host) facts[host][fact] = value;
  }
  return facts;
}

void compare_common_places(DifferenceList& differences,
                           const std::map<std::string, NamedFacts>& before,
                           const std::map<std::string, NamedFacts>& after) {
  for (const auto& [place, facts] : before) {
    if (after.contains(place)) differences.compare(facts, after.at(place), place);
  }
}

std::vector<Comparison::Difference> inventory_differences(const pb::Result& before,
                                                          const pb::Result& after) {
  DifferenceList differences;
  compare_common_places(differences, facts_by_host(before), facts_by_host(after));
  std::map<std::string, std::array<NamedFacts, 2>> presence;
  for (const pb::HostInfo& host : before.hosts()) presence[host.name()][0] = {{"host", "present"}};
  for (const pb::HostInfo& host : after.hosts()) presence[host.name()][1] = {{"host", "present"}};
  for (const auto& [host, sides] : presence) differences.compare(sides[0], sides[1], host);
  return differences.list();
}

Comparison::Pair pair_up(const pb::Measurement& before, const pb::Measurement& after,
                         std::string label) {
  Comparison::Pair pair{&before, &after, std::move(label)};
  if (before.has_value() && after.has_value()) {
    pair.change =
        before.value() == after.value() ? 0 : (after.value() - before.value()) / before.value();
  }
  if (before.has_repeats() || after.has_repeats()) {
    pair.spread = std::max(before.repeats().spread(), after.repeats().spread());
  }
  return pair;
}

// The median pair hides the slowest one, and a rate that was asked for hides how it was served.
void pair_hidden_figures(Comparison& comparison, const pb::Measurement& before,
                         const pb::Measurement& after, const std::string& label) {
  const auto figure = [&](const std::string& unit, double value) -> const pb::Measurement& {
    pb::Measurement& made = *comparison.hidden.emplace_back(std::make_unique<pb::Measurement>());
    made.set_test(after.test());
    made.set_unit(unit);
    made.set_value(value);
    return made;
  };
  if (!before.has_value() || !after.has_value()) return;
  if (before.pairs_size() > 1 && after.pairs_size() > 1 && worst_pair(before).has_value()) {
    const pb::PairFigure& worst = worst_pair(after);
    if (worst.has_value()) {
      comparison.pairs.push_back(pair_up(
          figure(after.unit(), worst_pair(before).value()), figure(after.unit(), worst.value()),
          fmt::format("{}, slowest pair (now {} -> {})", label, worst.from(), worst.to())));
    }
  }
  if (after.has_offered() && after.unit() != "ns" && before.has_latency_ns() &&
      after.has_latency_ns()) {
    comparison.pairs.push_back(pair_up(figure("ns", before.latency_ns().p50()),
                                       figure("ns", after.latency_ns().p50()),
                                       label + ", median latency"));
  }
}

void pair_measurements(Comparison& comparison, const pb::Result& before, const pb::Result& after) {
  std::map<std::string, Measurements> by_test;
  for (const pb::Result* result : {&before, &after}) {
    for (const pb::Measurement& m : result->results()) by_test[m.test()].push_back(&m);
  }
  std::map<std::string, std::vector<std::string>> varying;
  for (const auto& [test, all] : by_test) varying[test] = varying_params(all);
  const auto label = [&](const pb::Measurement& m) {
    const std::string params = describe_params(m, varying.at(m.test()));
    return params.empty() ? m.test() : m.test() + " (" + params + ")";
  };

  // A thing that is measured twice pairs first with first, second with second.
  std::map<std::string, std::deque<const pb::Measurement*>> waiting;
  for (const pb::Measurement& m : after.results()) waiting[identity_of(m)].push_back(&m);
  std::set<const pb::Measurement*> paired;
  for (const pb::Measurement& m : before.results()) {
    auto& twins = waiting[identity_of(m)];
    if (twins.empty()) {
      comparison.only_before.push_back(label(m));
      continue;
    }
    comparison.pairs.push_back(pair_up(m, *twins.front(), label(m)));
    pair_hidden_figures(comparison, m, *twins.front(), label(m));
    paired.insert(twins.front());
    twins.pop_front();
  }
  for (const pb::Measurement& m : after.results()) {
    if (!paired.contains(&m)) comparison.only_after.push_back(label(m));
  }
}

void apply_tolerance(Comparison& comparison, const pb::Result& after, double tolerance) {
  // So that a change of exactly the tolerance passes, however it was rounded.
  constexpr double kRounding = 1e-12;
  size_t compared = 0;
  size_t worse = 0;
  size_t lost = 0;
  for (Comparison::Pair& pair : comparison.pairs) {
    pair.failed = pair.change ? pair.worse_by() > tolerance + kRounding : !pair.after->has_value();
    if (pair.change) ++compared;
    if (pair.failed) ++(pair.change ? worse : lost);
  }
  std::vector<std::string>& failures = comparison.failures;
  if (worse > 0) {
    failures.push_back(
        fmt::format("{} worse by more than {:g}%", counted(worse, "figure"), tolerance * 100));
  }
  if (lost > 0) failures.push_back(counted(lost, "figure") + " missing from the new run");
  if (compared == 0) failures.emplace_back("no figures to compare");
  if (after.status() != "ok") {
    failures.push_back(fmt::format("the new run's status is '{}'", after.status()));
  }
}

}  // namespace

double Comparison::Pair::worse_by() const {
  return lower_is_better(*after) ? change.value_or(0) : -change.value_or(0);
}

bool Comparison::Pair::within_spread() const {
  return change && spread && std::abs(*change) <= *spread;
}

Comparison compare_results(const pb::Result& before, const pb::Result& after,
                           std::optional<double> tolerance) {
  Comparison comparison{.tolerance = tolerance};
  pair_measurements(comparison, before, after);
  if (tolerance) apply_tolerance(comparison, after, *tolerance);
  DifferenceList settings;
  settings.compare({{"version", before.version()}, {"status", before.status()}},
                   {{"version", after.version()}, {"status", after.status()}}, "the run");
  compare_common_places(settings, settings_by_test(before), settings_by_test(after));
  comparison.settings = settings.list();
  comparison.inventory = inventory_differences(before, after);
  return comparison;
}

}  // namespace lockstep
