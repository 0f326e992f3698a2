#include "controller/run/batches.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <numeric>
#include "common/text.h"
#include "controller/model/nearest.h"

namespace lockstep {
namespace {

constexpr size_t kMostTogether = 256;

// The tests of each name, which is in lower case.
using TestsByName = std::map<std::string, std::vector<size_t>>;

size_t partner_of(const pb::PlanSpec& spec, const TestsByName& named, size_t test) {
  const std::string wanted = lower_case(trim(spec.tests(static_cast<int>(test)).with()));
  std::vector<size_t> matches;
  if (named.contains(wanted)) matches = named.at(wanted);
  std::erase(matches, test);
  if (matches.size() == 1) return matches[0];
  if (matches.size() > 1) {
    throw bad_input(fmt::format("{} tests are called '{}'; give each its own name", matches.size(),
                                wanted.substr(0, 60)));
  }
  std::vector<std::string> names;
  for (int other = 0; other < spec.tests_size(); ++other) {
    if (std::cmp_not_equal(other, test) && !spec.tests(other).name().empty())
      names.push_back(spec.tests(other).name());
  }
  if (!names.empty()) throw unknown_word("other test", wanted, names);
  throw bad_input(R"('with' takes another test's name, and none has one; add name = "NAME" to it)");
}

// For each test, the first of those that it runs with, however indirectly.
std::vector<size_t> leaders_of(const pb::PlanSpec& spec, const Origins& origins) {
  TestsByName named;
  for (int test = 0; test < spec.tests_size(); ++test) {
    if (const std::string& name = spec.tests(test).name(); !name.empty())
      named[lower_case(trim(name))].push_back(test);
  }
  std::vector<size_t> leaders(spec.tests_size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](size_t test) {
    while (leaders[test] != test) test = leaders[test] = leaders[leaders[test]];
    return test;
  };
  for (size_t test = 0; test < leaders.size(); ++test) {
    if (spec.tests(static_cast<int>(test)).with().empty()) continue;
    const size_t ours = leader_of(test);
    const size_t theirs = leader_of(origins.at(fmt::format("test/{}/with", test),
                                               [&] { return partner_of(spec, named, test); }));
    leaders[std::max(ours, theirs)] = std::min(ours, theirs);
  }
  for (size_t test = 0; test < leaders.size(); ++test) leaders[test] = leader_of(test);
  return leaders;
}

}  // namespace

Agenda line_up(const pb::PlanSpec& spec, std::vector<Part> parts, const Origins& origins) {
  const std::vector<size_t> leaders = leaders_of(spec, origins);
  std::vector<size_t> sizes(leaders.size());
  for (const size_t leader : leaders) ++sizes[leader];
  std::map<size_t, Batch> batches;
  for (size_t test = 0; test < parts.size(); ++test) {
    const size_t size = sizes[leaders[test]];
    if (size > kMostTogether) {
      throw origins.placed(
          fmt::format("test/{}", test),
          bad_input(
              fmt::format("{} tests would run at once, over the limit of {}; merge or split them",
                          size, kMostTogether)));
    }
    Batch& batch = batches[leaders[test]];
    Part& part = batch.parts.emplace_back(std::move(parts[test]));
    part.number = test;
    part.turn = leaders[test];
    if (size == 1) continue;
    batch.concurrency = Concurrency::kTogether;
    if (part.name.empty())
      part.name = fmt::format("{}-{}", spec.tests(static_cast<int>(test)).family(), test + 1);
  }
  Agenda agenda;
  for (auto& [leader, batch] : batches) {
    if (spec.interference() && batch.parts.size() > 1) {
      for (const Part& part : batch.parts)
        agenda.push_back({.parts = {part}, .concurrency = Concurrency::kAlone});
    }
    agenda.push_back(std::move(batch));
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
