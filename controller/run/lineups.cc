#include "controller/run/lineups.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <numeric>
#include "common/text.h"
#include "controller/model/nearest.h"

namespace lockstep {
namespace {

constexpr size_t kMostTogether = 256;

size_t partner_of(const pb::PlanSpec& spec, int test) {
  const std::string wanted = lower_case(trim(spec.tests(test).with()));
  std::vector<std::string> names;
  std::vector<size_t> matches;
  for (int other = 0; other < spec.tests_size(); ++other) {
    if (other == test || spec.tests(other).name().empty()) continue;
    names.push_back(spec.tests(other).name());
    if (lower_case(trim(names.back())) == wanted) matches.push_back(other);
  }
  if (matches.size() == 1) return matches[0];
  if (names.empty())
    throw bad_input(
        R"('with' takes another test's name, and none has one; add name = "NAME" to it)");
  if (matches.empty()) throw unknown_word("other test", wanted, names);
  throw bad_input(fmt::format("{} tests are called '{}'; give each its own name", matches.size(),
                              wanted.substr(0, 60)));
}

// For each test, the first of those that it runs with, however indirectly.
std::vector<size_t> leaders_of(const pb::PlanSpec& spec, const Origins& origins) {
  std::vector<size_t> leaders(spec.tests_size());
  std::iota(leaders.begin(), leaders.end(), 0);
  for (int test = 0; test < spec.tests_size(); ++test) {
    if (spec.tests(test).with().empty()) continue;
    const size_t ours = leaders[test];
    const size_t theirs = leaders[origins.at(fmt::format("test/{}/with", test),
                                             [&] { return partner_of(spec, test); })];
    std::ranges::replace(leaders, std::max(ours, theirs), std::min(ours, theirs));
  }
  return leaders;
}

}  // namespace

Agenda line_up(const pb::PlanSpec& spec, std::vector<Part> parts, const Origins& origins) {
  const std::vector<size_t> leaders = leaders_of(spec, origins);
  std::map<size_t, Lineup> lineups;
  for (size_t test = 0; test < parts.size(); ++test) {
    const auto size = static_cast<size_t>(std::ranges::count(leaders, leaders[test]));
    if (size > kMostTogether) {
      throw origins.placed(
          fmt::format("test/{}", test),
          bad_input(
              fmt::format("{} tests would run at once, over the limit of {}; merge or split them",
                          size, kMostTogether)));
    }
    Lineup& lineup = lineups[leaders[test]];
    Part& part = lineup.parts.emplace_back(std::move(parts[test]));
    if (size == 1) continue;
    lineup.company = Company::kTogether;
    if (part.name.empty())
      part.name = fmt::format("{}-{}", spec.tests(static_cast<int>(test)).family(), test + 1);
  }
  Agenda agenda;
  for (auto& [leader, lineup] : lineups) {
    if (spec.interference() && lineup.parts.size() > 1) {
      for (const Part& part : lineup.parts)
        agenda.push_back({.parts = {part}, .company = Company::kAlone});
    }
    agenda.push_back(std::move(lineup));
  }
  if (spec.interference() && agenda.size() == parts.size()) {
    throw origins.placed(
        "interference",
        bad_input(
            R"('interference' needs tests that run together; give one with = "NAME", or remove it)"));
  }
  return agenda;
}

}  // namespace lockstep
