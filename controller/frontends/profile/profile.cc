#include "controller/frontends/profile/profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/repeated_field.h"
#include "common/target.h"
#include "common/text.h"
#include "controller/frontends/profile/shipped_plans.h"
#include "controller/model/nearest.h"
#include "controller/report/table.h"
#include "controller/run/expand_plan.h"
#include "controller/run/run_plan.h"

namespace lockstep {
namespace {

constexpr std::string_view kQuickSuffix = ".quick";

std::vector<std::string> profile_names() {
  std::vector<std::string> names;
  for (const auto& [name, text] : shipped_plans()) {
    if (!name.ends_with(kQuickSuffix)) names.push_back(name);
  }
  return names;
}

Options replacing_options() {
  return grouped(
      "Profile",
      {Option::words("size", "SIZE", "The checkpoint's size in all; elsewhere, each file's"),
       Option::words("threads", "N", "Workers on each host"),
       Option::words("duration", "TIME", "How long each test runs"),
       Option::words("wear-out", "TIME", "For io500: how long each write phase runs"),
       Option::words("latency-limit", "LIMIT", "For oltp: p99:2ms"),
       Option::words("protocol", "NAME", "For congestion: tcp or rdma"),
       Option::words("network", "NETWORK", "For congestion: the interface or subnet"),
       Option::words("accelerators", "N", "Simulate this many, all hosts together")});
}

void keep_only(pb::PlanSpec& spec, const std::vector<std::string>& wanted) {
  std::vector<std::string> names;
  for (const pb::TestSpec& test : spec.tests()) names.push_back(test.name());
  for (const std::string& name : wanted) {
    if (std::ranges::count(names, name) == 0) throw unknown_word("test", name, names);
  }
  const auto is_unwanted = [&](const pb::TestSpec& test) {
    return std::ranges::count(wanted, test.name()) + std::ranges::count(wanted, test.with()) == 0;
  };
  auto& tests = *spec.mutable_tests();
  erase_where(tests, is_unwanted);
  for (pb::TestSpec& test : tests) {
    if (std::ranges::count(wanted, test.with()) == 0) test.clear_with();
  }
}

// For a target that has only files of Lockstep's own choosing.
void drop_named_files(pb::PlanSpec& spec) {
  for (pb::TestSpec& test : *spec.mutable_tests()) {
    for (const char* key : {"file", "preallocate", "unlink"}) test.mutable_options()->erase(key);
  }
}

// In each test that has the key. One that is only load beside another is left as it is, unless no
// other has it, or it is a network test, which no stonewall ends with the others.
bool replace_key(pb::PlanSpec& spec, const std::string& key, const std::string& value) {
  for (const bool companions : {false, true}) {
    bool replaced = false;
    for (pb::TestSpec& test : *spec.mutable_tests()) {
      const bool is_net = test.family() == "net";
      const bool has_key = test.options().contains(key) || (is_net && key == "network");
      if (!has_key || (!test.with().empty() && !is_net) != companions) continue;
      (*test.mutable_options())[key] = value;
      // A size that the user chose must not shrink.
      if (key == "total-size") test.mutable_options()->erase("fit");
      replaced = true;
    }
    if (replaced) return true;
  }
  return false;
}

}  // namespace

Options profile_options() {
  return Options{Option::flag("quick", "A small form that takes a minute or two").in("Profile"),
                 Option::words("only", "NAMES", "Only the tests of these names: resnet50")
                     .in("Profile")} +
         replacing_options();
}

std::map<std::string, std::string> profile_questions() {
  std::map<std::string, std::string> questions;
  for (const std::string& name : profile_names()) {
    const std::string_view text = shipped_plans().at(name);
    questions[name] = trim(text.substr(1, text.find('\n')));
  }
  return questions;
}

std::string list_profiles() {
  Table table({"profile", "question"}, 2);
  for (const auto& [name, question] : profile_questions()) table.add({name, question});
  return table.render() + "\nTry one with 'lockstep profile NAME TARGET --quick'.\n";
}

PlanFile read_profile(const Settings& flags) {
  const std::string name = lower_case(trim(flags.arguments.at(0)));
  if (std::ranges::count(profile_names(), name) == 0)
    throw unknown_word("profile", name, profile_names());
  const std::string form = flags.flag("quick") ? name + std::string(kQuickSuffix) : name;
  if (!shipped_plans().contains(form)) throw bad_input(name + " has only one form; drop --quick");

  PlanFile file = read_plan_text(shipped_plans().at(form), run_flags_of(flags));
  // The user has no file whose lines a message could name.
  file.origins = {};
  for (const pb::TestSpec& test : file.spec.tests()) {
    if (!test.targets().empty() || family_named(test.family()).least_targets == 0) continue;
    throw bad_input(fmt::format(
        "the {0} profile needs a TARGET; give one, as in 'lockstep profile {0} /mnt/data'", name));
  }
  if (flags.arguments.size() > 1 && !kind_of(flags.arguments[1]).has_named_files)
    drop_named_files(file.spec);
  if (flags.has("only")) keep_only(file.spec, split(lower_case(flags.text("only")), ','));
  for (const Option& option : replacing_options()) {
    if (!flags.has(option.name)) continue;
    const std::string value = flags.text(option.name);
    if (option.name == "size" && replace_key(file.spec, "total-size", value)) continue;
    if (replace_key(file.spec, option.name, value)) continue;
    throw bad_input(fmt::format(
        "the {} profile has no --{}; drop it, or edit what --save-plan writes", name, option.name));
  }
  return file;
}

}  // namespace lockstep
