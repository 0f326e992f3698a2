#include "controller/compare/differences.h"

#include <array>
#include <map>
#include <set>

#include "common/text.h"
#include "controller/report/params.h"
#include "controller/store/run_facts.h"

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

  std::vector<pb::Change> list() const {
    std::vector<pb::Change> all;
    all.reserve(places_.size());
    for (const auto& [key, where] : places_) {
      pb::Change& change = all.emplace_back();
      change.set_what(key[0]);
      change.set_before(key[1]);
      change.set_after(key[2]);
      change.mutable_where()->Assign(where.begin(), where.end());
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
      if (m->has_source()) values["source"].emplace(0, m->source());
      if (m->has_limit()) values["limit"].emplace(0, m->limit().code());
      for (const auto& [name, text] : m->method()) {
        if (name != "seed" && name != "limit" && !m->params().contains(name))
          values[name].emplace(0, text);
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

NamedFacts facts_of_run(const pb::Result& result, bool with_targets) {
  NamedFacts facts = {{"version", result.version()}, {"status", result.status()}};
  if (with_targets) facts["target"] = join(targets_of(result), ", ");
  for (const auto& [name, value] : result.labels()) facts["label " + name] = value;
  return facts;
}

}  // namespace

std::vector<pb::Change> changed_settings(const pb::Result& before, const pb::Result& after) {
  const bool planned = before.has_plan() && after.has_plan();
  DifferenceList differences;
  differences.compare(facts_of_run(before, planned), facts_of_run(after, planned), "the run");
  compare_common_places(differences, settings_by_test(before), settings_by_test(after));
  return differences.list();
}

std::vector<pb::Change> changed_inventory(const pb::Result& before, const pb::Result& after) {
  DifferenceList differences;
  compare_common_places(differences, facts_by_host(before), facts_by_host(after));
  std::map<std::string, std::array<NamedFacts, 2>> presence;
  for (const pb::HostInfo& host : before.hosts()) presence[host.name()][0] = {{"host", "present"}};
  for (const pb::HostInfo& host : after.hosts()) presence[host.name()][1] = {{"host", "present"}};
  for (const auto& [host, sides] : presence) differences.compare(sides[0], sides[1], host);
  return differences.list();
}

}  // namespace lockstep
