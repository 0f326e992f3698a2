#include "controller/run/expand_plan.h"

#include <fmt/format.h>
#include <algorithm>
#include <filesystem>
#include <set>
#include "common/grants.h"
#include "common/limits.h"
#include "controller/families/net/net_family.h"
#include "controller/families/table.h"
#include "controller/fleet/host_selector.h"
#include "controller/model/doubts.h"
#include "controller/model/nearest.h"
#include "controller/model/option_rules.h"
#include "controller/run/batches.h"
#include "controller/run/fleet_options.h"
#include "controller/run/plan_spec.h"
#include "controller/run/read_check.h"
#include "controller/storage/observers.h"

namespace lockstep {
namespace {

struct ReadTest {
  const Family* family;
  Settings settings;
};

std::string test_path(size_t test) { return fmt::format("test/{}", test); }

Settings settings_of(const Options& options,
                     const google::protobuf::Map<std::string, std::string>& given) {
  Settings settings(options);
  // In order of name, so that of two mistakes it is always the same one that is told.
  for (const auto& [name, value] : std::map<std::string, std::string>(given.begin(), given.end()))
    settings.set(name, value);
  return settings;
}

// Makes the test's paths absolute.
ReadTest read_test_spec(pb::TestSpec& test, const pb::PlanSpec& plan) {
  const std::string endpoints =
      plan.options().contains("endpoint") ? plan.options().at("endpoint") : "";
  const Family& family = family_named(test.family());
  if (std::cmp_less(test.targets_size(), family.least_targets)) {
    throw bad_input(fmt::format(
        R"(this {} test has no target; add target = "DIR", or give one after the plan's name)",
        family.name));
  }
  if (std::cmp_greater(test.targets_size(), family.most_targets)) {
    throw bad_input(fmt::format("a {} test takes at most {}", family.name,
                                counted(family.most_targets, "target")));
  }
  for (std::string& target : *test.mutable_targets()) {
    target = family.resolve_target != nullptr ? family.resolve_target(target)
                                              : absolute_target(target, endpoints);
  }
  for (auto& [name, value] : *test.mutable_options()) {
    if (std::ranges::count(family.directory_options, name) > 0) value = absolute_target(value);
  }
  for (const Option& option : family.options) {
    const auto given = test.mutable_options()->find(option.name);
    if (option.reach == Option::Reach::kInputFile && given != test.mutable_options()->end() &&
        !given->second.empty())
      given->second = std::filesystem::absolute(given->second);
  }
  ReadTest read{&family, settings_of(family.options, test.options())};
  read.settings.arguments.assign(test.targets().begin(), test.targets().end());
  return read;
}

void allow_remounting(std::vector<std::string> targets, FleetSpec& fleet) {
  for (const HostSpec& host : fleet.hosts) {
    if (!host.directory.empty()) targets.push_back(host.directory);
  }
  for (const std::string& target : targets) fleet.allowed.push_back(kRemountHolderGrant + target);
}

void add_to_fleet(const ReadTest& test, FleetSpec& fleet) {
  const Settings& settings = test.settings;
  for (const HostSpec& host : fleet.hosts) {
    if (settings.arguments.size() < 2 || host.directory.empty()) continue;
    throw bad_input(
        "its own directory would stand for every TARGET; give one TARGET, or take the directory "
        "out of the host file")
        .on_host(host.name);
  }
  fleet.allowed.insert(fleet.allowed.end(), settings.arguments.begin(), settings.arguments.end());
  for (const std::string& name : test.family->directory_options) {
    if (settings.has(name)) fleet.allowed.push_back(settings.text(name));
  }
  if (settings.defines("remount") && settings.flag("remount"))
    allow_remounting(settings.arguments, fleet);
  if (test.family->shape_fleet != nullptr) test.family->shape_fleet(settings, fleet);
  add_observers(settings, fleet);
}

Plan steps_of(const ReadTest& test, const std::vector<HostSpec>& hosts) {
  refuse_conflicts(test.settings);
  Plan steps = test.family->make_plan(test.settings, hosts);
  for (Step& step : steps) {
    if (test.settings.defines("repeat")) step.repeats = test.settings.number("repeat");
  }
  if (count_phases(steps) > kMaxPhases) {
    throw bad_input(
        fmt::format("that is {} phases, over the limit of {}; narrow the sweep or lower --repeat",
                    count_phases(steps), kMaxPhases));
  }
  return steps;
}

// Tests of one family and name are told apart by where they run.
void name_places(const pb::PlanSpec& spec, std::vector<Part>& parts) {
  using Kind = std::pair<std::string, std::string>;
  std::map<Kind, std::set<std::string>> targets;
  std::map<Kind, std::set<std::vector<size_t>>> hosts;
  for (int test = 0; test < spec.tests_size(); ++test) {
    const pb::TestSpec& own = spec.tests(test);
    targets[{own.family(), parts[test].name}].insert(own.targets().begin(), own.targets().end());
    hosts[{own.family(), parts[test].name}].insert(parts[test].hosts);
  }
  for (int test = 0; test < spec.tests_size(); ++test) {
    const pb::TestSpec& own = spec.tests(test);
    const Kind kind(own.family(), parts[test].name);
    if (targets[kind].size() > 1 && own.targets_size() == 1)
      parts[test].place["target"] = own.targets(0);
    if (hosts[kind].size() > 1) parts[test].place["on"] = own.on().empty() ? "all" : trim(own.on());
  }
}

std::vector<Part> expand_tests(const pb::PlanSpec& spec, const std::vector<ReadTest>& tests,
                               const FleetSpec& fleet, const Origins& origins) {
  const std::vector<HostSpec> clients = clients_of(fleet);
  std::vector<Part> parts;
  size_t phases = 0;
  for (const pb::TestSpec& test : spec.tests()) {
    const std::string path = test_path(parts.size());
    Part part{.name = std::string(trim(test.name())),
              .hosts = origins.at(path + "/on", [&] { return select_hosts(clients, test.on()); }),
              .once = test.once() || tests[parts.size()].family->expects_faults};
    if (const size_t least = tests[parts.size()].family->default_local_agents;
        !test.on().empty() && part.hosts.size() < least) {
      throw origins.placed(
          path + "/on",
          bad_input(fmt::format(
              "'on' = \"{}\" leaves {} of the {} hosts, and a {} test needs {}; give more hosts",
              printable(test.on().substr(0, 60)), part.hosts.size(), clients.size(), test.family(),
              least)));
    }
    std::vector<HostSpec> own;
    own.reserve(part.hosts.size());
    for (const size_t host : part.hosts) own.push_back(clients[host]);
    // Other families take every record of a phase for a worker's.
    const bool observable = tests[parts.size()].settings.defines("observe");
    for (size_t host = clients.size(); observable && host < fleet.hosts.size(); ++host)
      part.hosts.push_back(host);
    if (observable && clients.size() < fleet.hosts.size())
      part.bare_network = std::bind_front(bare_network_step, part.hosts.size());
    part.steps = origins.at(path, [&] { return steps_of(tests[parts.size()], own); });
    phases += count_phases(part.steps);
    if (phases > kMaxPhases) {
      throw origins.placed(
          path,
          bad_input(fmt::format("the plan has over {} phases, the limit; split it", kMaxPhases)));
    }
    parts.push_back(std::move(part));
  }
  name_places(spec, parts);
  return parts;
}

std::vector<Check> read_all_checks(const pb::PlanSpec& spec, const Agenda& agenda,
                                   const Origins& origins) {
  if (spec.checks().empty()) return {};
  CheckSubjects subjects;
  for (const Batch& batch : agenda) {
    for (const Part& part : batch.parts) {
      for (const Step& step : part.steps) subjects.add(step);
    }
  }
  std::vector<Check> checks;
  for (const pb::CheckSpec& check : spec.checks()) {
    if (check.condition() == "interference-at-most" && !spec.interference()) {
      throw origins.placed(
          fmt::format("check/{}", checks.size()),
          bad_input("no test runs both alone and together; add interference = true"));
    }
    checks.push_back(read_check(check, subjects, origins, fmt::format("check/{}", checks.size())));
  }
  return checks;
}

}  // namespace

const Family& family_named(const std::string& name) {
  const auto found = std::ranges::find(families(), name, &Family::name);
  if (found != families().end()) return *found;
  std::vector<std::string> names;
  std::ranges::transform(families(), std::back_inserter(names), &Family::name);
  throw unknown_word("family", name, names);
}

void resolve_paths(pb::PlanSpec& spec, const Origins& origins) {
  size_t place = 0;
  for (pb::TestSpec& test : *spec.mutable_tests()) {
    origins.at(test_path(place++), [&] { read_test_spec(test, spec); });
  }
}

ExpandedPlan expand_plan(pb::PlanSpec spec, const Origins& origins, const FleetSpec* given_fleet) {
  std::vector<ReadTest> tests;
  size_t local_agents = 1;
  for (pb::TestSpec& test : *spec.mutable_tests()) {
    tests.push_back(
        origins.at(test_path(tests.size()), [&] { return read_test_spec(test, spec); }));
    local_agents = std::max(local_agents, tests.back().family->default_local_agents);
  }
  const Settings settings =
      origins.at("", [&] { return settings_of(plan_options(), spec.options()); });
  ExpandedPlan plan{
      .fleet =
          given_fleet != nullptr
              ? *given_fleet
              : origins.at("hosts", [&] { return read_fleet_spec(settings, local_agents, spec); }),
      .timing = {read_patience(settings), settings.duration("interval")},
      .only_family = tests.size() == 1 ? tests[0].family : nullptr};
  // A service gives the hosts, and the plan says how patient to be with them.
  if (given_fleet != nullptr) take_patience(settings, plan.fleet);
  if (plan.fleet.hosts.size() < settings.number("min-hosts")) {
    throw failure(fmt::format(
        "found {}, and --min-hosts asks for {}; see which are missing with 'lockstep hosts'",
        counted(plan.fleet.hosts.size(), "host"), settings.number("min-hosts")));
  }
  for (size_t test = 0; test < tests.size(); ++test) {
    origins.at(test_path(test), [&] { add_to_fleet(tests[test], plan.fleet); });
    plan.timing.patience.keep_going |=
        tests[test].family->expects_faults || tests[test].settings.meets("tests=watch");
  }
  if (plan.fleet.launch == FleetSpec::Launch::kLocal && plan.fleet.hosts.back().observes)
    plan.fleet.credentials = read_controller_key(settings);
  const std::set<std::string> allowed(plan.fleet.allowed.begin(), plan.fleet.allowed.end());
  plan.fleet.allowed.assign(allowed.begin(), allowed.end());
  plan.agenda = line_up(spec, expand_tests(spec, tests, plan.fleet, origins), origins);
  plan.checks = read_all_checks(spec, plan.agenda, origins);
  std::vector<Settings> options_of_tests;
  std::ranges::transform(tests, std::back_inserter(options_of_tests), &ReadTest::settings);
  plan.doubts = doubts_about(options_of_tests);
  for (const char* option : {"hostfile", "key"}) {
    if (!settings.has(option) || settings.text(option) == "-") continue;
    (*spec.mutable_options())[option] = std::filesystem::absolute(settings.text(option));
  }
  plan.spec = std::move(spec);
  return plan;
}

}  // namespace lockstep
