#include "controller/frontends/plan_file/plan_file.h"

#include <fmt/format.h>
#include <algorithm>
#include <set>
#include "common/files.h"
#include "common/text.h"
#include "controller/families/table.h"
#include "controller/frontends/plan_file/carried_plan.h"
#include "controller/frontends/plan_file/document.h"
#include "controller/run/expand_plan.h"
#include "controller/run/plan_spec.h"
#include "controller/run/read_check.h"
#include "controller/run/run_plan.h"

namespace lockstep {
namespace {

void add_option_names(std::vector<std::string>& names, const Options& options) {
  std::set<std::string> known(names.begin(), names.end());
  for (const Option& option : options) {
    if (known.insert(option.name).second) names.push_back(option.name);
  }
}

// Throws unless the key is one that any test of the family has, beside its options.
void require_test_key(const Family& family, const PlanNode& node) {
  std::vector<std::string> own = {"family", "name", "on", "with", "once"};
  if (family.most_targets > 0) own.emplace_back("target");
  if (std::ranges::count(own, node.key) > 0) return;
  std::vector<std::string> known;
  add_option_names(known, family.options);
  known.insert(known.end(), own.begin(), own.end());
  throw unknown_word(node.line, family.name + " key", node.key, known);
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

void check_top_level_keys(const PlanNode& root) {
  std::vector<std::string> known = {"test", "check", "target", "interference"};
  add_option_names(known, run_options());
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

std::string one_value_of(const PlanNode& node) {
  if (node.kind != PlanNode::Kind::kScalar)
    throw mistake_at(node.line, fmt::format("'{}' takes one value", node.key));
  return std::string(trim(node.text));
}

bool truth_of(const PlanNode* node) {
  const std::string word = node == nullptr ? "false" : lower_case(one_value_of(*node));
  if (word != "true" && word != "false")
    throw mistake_at(node->line, fmt::format("'{}' is either true or false", node->key));
  return word == "true";
}

const Family& family_of_entry(const PlanNode& entry) {
  const PlanNode* node = entry.find("family");
  if (node == nullptr) {
    std::vector<std::string> names;
    for (const Family& family : families()) {
      if (family.has_command) names.push_back(family.name);
    }
    throw mistake_at(entry.line, "this test has no 'family'; give one of " + join(names, ", "));
  }
  const std::string name = lower_case(trim(join(node->texts(), ",")));
  return *at_line(node->line, [&] { return &family_named(name); });
}

class PlanReader {
 public:
  PlanReader(const PlanNode& root, const Settings& flags)
      : root_(root), flags_(flags), file_{.settings = flags} {}

  PlanFile read() {
    check_top_level_keys(root_);
    file_.origins.set("", flags_.arguments[0] + ", ");
    for (const PlanNode* entry : plan_entries(root_, "test")) read_test(*entry);
    if (file_.spec.tests().empty())
      throw mistake_at(1, R"(the plan has no tests; add [[test]] with, say, family = "disk")");
    for (const PlanNode& node : root_.children) read_top_level(node);
    for (const PlanNode* entry : plan_entries(root_, "check")) read_checks(*entry);
    return std::move(file_);
  }

 private:
  void place(const std::string& part, const PlanNode& node) {
    file_.origins.set(part, fmt::format("{}, line {}: ", flags_.arguments[0], node.line));
  }

  Settings settings_of_test(const Family& family, const PlanNode& entry) const {
    Settings settings(family.options);
    for (const PlanNode& node : entry.children) {
      if (settings.defines(node.key)) {
        set_from_node(settings, node);
      } else if (flags_.defines(node.key) || node.key == "interference") {
        throw mistake_at(
            node.line,
            fmt::format("'{}' is for the whole run; move it above the first test", node.key));
      } else {
        require_test_key(family, node);
      }
    }
    for (const PlanNode& node : root_.children) {
      if (settings.defines(node.key) && !settings.given(node.key)) set_from_node(settings, node);
    }
    if (family.most_targets == 0) return settings;
    const PlanNode* targets =
        entry.find("target") != nullptr ? entry.find("target") : root_.find("target");
    settings.arguments.assign(flags_.arguments.begin() + 1, flags_.arguments.end());
    if (settings.arguments.empty() && targets != nullptr) settings.arguments = targets->texts();
    return settings;
  }

  void read_test(const PlanNode& entry) {
    const Family& family = family_of_entry(entry);
    if (seen_families_.insert(&family).second) {
      add_option_names(taken_keys_, family.options);
      if (family.most_targets > 0) taken_keys_.emplace_back("target");
    }
    const std::string part = fmt::format("test/{}", file_.spec.tests_size());
    place(part, entry);
    pb::TestSpec& test = *file_.spec.add_tests() =
        test_spec_of(family, settings_of_test(family, entry));
    test.set_once(truth_of(entry.find("once")));
    if (const PlanNode* name = entry.find("name")) test.set_name(one_value_of(*name));
    if (const PlanNode* on = entry.find("on")) {
      test.set_on(join(on->texts(), ","));
      place(part + "/on", *on);
    }
    if (const PlanNode* with = entry.find("with")) {
      test.set_with(one_value_of(*with));
      place(part + "/with", *with);
    }
  }

  void read_top_level(const PlanNode& node) {
    if (node.key == "interference") {
      file_.spec.set_interference(truth_of(&node));
      place(node.key, node);
    } else if (flags_.defines(node.key) && node.key != "check") {
      Settings own = flags_;
      set_from_node(own, node);
      if (overridden_by_flags(node.key, flags_)) return;
      place(node.key, node);
      if (node.key == "hostfile" || node.key == "local") place("hosts", node);
      if (Settings(plan_options()).defines(node.key)) {
        (*file_.spec.mutable_options())[node.key] = own.typed(node.key);
      } else {
        set_from_node(file_.settings, node);
      }
    } else if (std::ranges::count(taken_keys_, node.key) == 0) {
      throw mistake_at(node.line,
                       fmt::format("no test of this plan takes '{}'; remove it", node.key));
    }
  }

  // An entry gives a check for each of its conditions.
  void read_checks(const PlanNode& entry) {
    std::vector<std::string> known = {"test", "where"};
    known.insert(known.end(), check_conditions().begin(), check_conditions().end());
    const int before = file_.spec.checks_size();
    for (const PlanNode& node : entry.children) {
      if (std::ranges::count(known, node.key) == 0)
        throw unknown_word(node.line, "key", node.key, known);
      if (node.key != "test" && node.key != "where") read_one_check(entry, node);
    }
    // It is refused later, after its test and its params have been looked at.
    if (file_.spec.checks_size() == before) read_one_check(entry, {.line = entry.line});
  }

  void read_one_check(const PlanNode& entry, const PlanNode& condition) {
    const std::string part = fmt::format("check/{}", file_.spec.checks_size());
    place(part, condition);
    pb::CheckSpec& check = *file_.spec.add_checks();
    check.set_condition(condition.key);
    check.set_limit(one_value_of(condition));
    if (const PlanNode* test = entry.find("test")) {
      check.set_test(one_value_of(*test));
      place(part + "/test", *test);
    }
    const PlanNode* where = entry.find("where");
    if (where == nullptr) return;
    if (where->kind != PlanNode::Kind::kTable) {
      throw mistake_at(where->line, R"('where' takes a table, as in where = { block = "4k" })");
    }
    for (const PlanNode& param : where->children) {
      (*check.mutable_where())[param.key] = one_value_of(param);
      place(part + "/where/" + param.key, param);
    }
  }

  const PlanNode& root_;
  const Settings& flags_;
  PlanFile file_;
  std::set<const Family*> seen_families_;
  std::vector<std::string> taken_keys_ = {"test", "check"};
};

}  // namespace

PlanFile read_plan_text(std::string_view text, const Settings& flags) {
  try {
    const PlanNode root = parse_plan_document(text);
    return PlanReader(root, flags).read();
  } catch (const Error& error) {
    throw bad_input(flags.arguments.at(0) + ", " + error.what());
  }
}

PlanFile read_plan_file(const Settings& flags) {
  const std::string& name = flags.arguments.at(0);
  if (!names_a_result(name)) return read_plan_text(read_file(name, kMiB), flags);
  PlanFile file{.spec = carried_plan(name, flags), .settings = flags};
  file.origins.set("", name + ": ");
  for (pb::TestSpec& test : *file.spec.mutable_tests()) {
    if (flags.arguments.size() == 1 || family_named(test.family()).most_targets == 0) continue;
    test.mutable_targets()->Assign(flags.arguments.begin() + 1, flags.arguments.end());
  }
  return file;
}

}  // namespace lockstep
