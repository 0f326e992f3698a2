#include "controller/frontends/plan_file/plan_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/files.h"
#include "common/limits.h"
#include "common/text.h"
#include "controller/families/table.h"
#include "controller/frontends/plan_file/read_checks.h"
#include "controller/run/fleet_options.h"

namespace lockstep {
namespace {

// A [[test]] entry, with the top level's defaults filled in.
struct TestEntry {
  size_t line;
  const Family* family;
  Settings settings;
};

void add_option_names(std::vector<std::string>& names, const Options& options) {
  for (const Option& option : options) {
    if (std::ranges::count(names, option.name) == 0) names.push_back(option.name);
  }
}

void set_from_node(Settings& settings, const PlanNode& node) {
  const std::string value = join(node.texts(), ",");
  at_line(node.line, [&] { settings.set(node.key, value); });
}

// [[test]], or a single [test].
std::vector<const PlanNode*> plan_entries(const PlanNode& root, const std::string& key) {
  const PlanNode* node = root.find(key);
  if (node == nullptr) return {};
  if (node->kind == PlanNode::Kind::kTable) return {node};
  std::vector<const PlanNode*> entries;
  for (const PlanNode& child : node->children) {
    if (child.kind == PlanNode::Kind::kTable) entries.push_back(&child);
  }
  if (node->kind == PlanNode::Kind::kScalar || entries.size() != node->children.size()) {
    throw mistake_at(node->line,
                     fmt::format("'{0}' is a list of tables; start each with [[{0}]]", key));
  }
  return entries;
}

void check_top_level_keys(const PlanNode& root, const Options& run_options) {
  std::vector<std::string> known = {"test", "check", "target"};
  add_option_names(known, run_options);
  for (const Family& family : families()) add_option_names(known, family.options);
  for (const PlanNode& node : root.children) {
    const bool holds_tables =
        !node.children.empty() && node.children[0].kind == PlanNode::Kind::kTable;
    if (node.key == "tests" && holds_tables) {
      throw unknown_word(node.line, "list", node.key, {"test"});
    }
    if (std::ranges::count(known, node.key) == 0) {
      throw unknown_word(node.line, "key", node.key, known);
    }
  }
}

const Family& family_of_entry(const PlanNode& entry) {
  std::vector<std::string> names;
  for (const Family& family : families()) names.push_back(family.name);
  const PlanNode* node = entry.find("family");
  if (node == nullptr) {
    throw mistake_at(entry.line, "this test has no 'family'; give one of " + join(names, ", "));
  }
  const std::string name = lower_case(trim(join(node->texts(), ",")));
  const auto found = std::ranges::find(families(), name, &Family::name);
  if (found == families().end()) throw unknown_word(node->line, "family", name, names);
  return *found;
}

void read_targets(TestEntry& test, const PlanNode& entry, const PlanNode& root,
                  const Settings& flags) {
  const Family& family = *test.family;
  if (family.most_targets == 0) return;
  const PlanNode* node =
      entry.find("target") != nullptr ? entry.find("target") : root.find("target");
  std::vector<std::string>& targets = test.settings.arguments;
  targets.assign(flags.arguments.begin() + 1, flags.arguments.end());
  if (targets.empty() && node != nullptr) targets = node->texts();
  if (targets.size() < family.least_targets) {
    throw mistake_at(entry.line,
                     fmt::format("this {} test has no target; add target = \"DIR\", or give "
                                 "one after the plan's name",
                                 family.name));
  }
  if (targets.size() > family.most_targets) {
    throw mistake_at(entry.line, fmt::format("a {} test takes at most {}", family.name,
                                             counted(family.most_targets, "target")));
  }
}

TestEntry read_test(const PlanNode& entry, const PlanNode& root, const Settings& flags) {
  const Family& family = family_of_entry(entry);
  TestEntry test{entry.line, &family, Settings(family.options)};
  std::vector<std::string> known;
  add_option_names(known, family.options);
  known.emplace_back("family");
  if (family.most_targets > 0) known.emplace_back("target");
  for (const PlanNode& node : entry.children) {
    if (test.settings.defines(node.key)) {
      set_from_node(test.settings, node);
    } else if (flags.defines(node.key)) {
      throw mistake_at(
          node.line,
          fmt::format("'{}' is for the whole run; move it above the first test", node.key));
    } else if (std::ranges::count(known, node.key) == 0) {
      throw unknown_word(node.line, family.name + " key", node.key, known);
    }
  }
  for (const PlanNode& node : root.children) {
    if (test.settings.defines(node.key) && !test.settings.given(node.key)) {
      set_from_node(test.settings, node);
    }
  }
  read_targets(test, entry, root, flags);
  return test;
}

// A flag replaces the plan's key of the same name, and any key that would contradict it.
bool overridden_by_flags(const std::string& key, const Settings& flags) {
  static const std::map<std::string, std::vector<std::string>> kRivals = {
      {"local", {"hosts", "hostfile", "launch"}},
      {"hosts", {"local", "hostfile"}},
      {"hostfile", {"local", "hosts"}},
      {"launch", {"local"}},
      {"key", {"insecure", "local"}},
      {"insecure", {"key", "local"}}};
  const auto given = [&](const std::string& name) { return flags.given(name); };
  return given(key) || (kRivals.contains(key) && std::ranges::any_of(kRivals.at(key), given));
}

Settings read_run_settings(const PlanNode& root, const Settings& flags,
                           const std::vector<TestEntry>& tests) {
  Settings settings = flags;
  for (const PlanNode& node : root.children) {
    if (flags.defines(node.key)) {
      Settings checked_only = flags;
      set_from_node(overridden_by_flags(node.key, flags) ? checked_only : settings, node);
      continue;
    }
    const bool used = node.key == "test" || node.key == "check" ||
                      std::ranges::any_of(tests, [&](const TestEntry& test) {
                        return node.key == "target" ? test.family->most_targets > 0
                                                    : test.settings.defines(node.key);
                      });
    if (!used) {
      throw mistake_at(node.line,
                       fmt::format("no test of this plan takes '{}'; remove it", node.key));
    }
  }
  return settings;
}

Plan plan_all_tests(const std::vector<TestEntry>& tests, FleetSpec& fleet) {
  Plan plan;
  uint64_t phases = 0;
  for (const TestEntry& test : tests) {
    for (Step& step :
         at_line(test.line, [&] { return plan_family(*test.family, test.settings, fleet); })) {
      phases += step.tests.size() * step.repeats;
      plan.push_back(std::move(step));
    }
    if (phases > kMaxPhases) {
      throw mistake_at(test.line,
                       fmt::format("the plan has over {} phases, the limit; split it", kMaxPhases));
    }
  }
  const std::set<std::string> allowed(fleet.allowed.begin(), fleet.allowed.end());
  fleet.allowed.assign(allowed.begin(), allowed.end());
  return plan;
}

PlanFile read_plan_document(const PlanNode& root, const Settings& flags,
                            const Options& run_options) {
  check_top_level_keys(root, run_options);
  std::vector<TestEntry> tests;
  size_t local_agents = 1;
  for (const PlanNode* entry : plan_entries(root, "test")) {
    tests.push_back(read_test(*entry, root, flags));
    local_agents = std::max(local_agents, tests.back().family->default_local_agents);
  }
  if (tests.empty()) {
    throw mistake_at(1, R"(the plan has no tests; add [[test]] with, say, family = "disk")");
  }

  PlanFile file{read_run_settings(root, flags, tests)};
  const auto hosts = std::ranges::find_if(root.children, [&](const PlanNode& node) {
    return (node.key == "hosts" || node.key == "hostfile") && !overridden_by_flags(node.key, flags);
  });
  const auto read_fleet = [&] { return read_fleet_spec(file.settings, local_agents); };
  file.fleet = hosts == root.children.end() ? read_fleet() : at_line(hosts->line, read_fleet);
  file.plan = plan_all_tests(tests, file.fleet);
  for (const PlanNode* entry : plan_entries(root, "check")) {
    std::ranges::move(read_checks(*entry, file.plan), std::back_inserter(file.checks));
  }
  return file;
}

}  // namespace

PlanFile read_plan_file(const Settings& flags, const Options& run_options) {
  const std::string& path = flags.arguments.at(0);
  const std::string text = read_file(path, kMiB);
  try {
    return read_plan_document(parse_plan_document(text), flags, run_options);
  } catch (const Error& error) {
    throw bad_input(path + ", " + error.what());
  }
}

}  // namespace lockstep
