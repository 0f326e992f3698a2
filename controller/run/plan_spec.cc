#include "controller/run/plan_spec.h"

#include <fmt/format.h>
#include <algorithm>
#include <filesystem>
#include <map>
#include "common/text.h"
#include "controller/report/answers.h"
#include "controller/run/expand_plan.h"
#include "controller/run/fleet_options.h"
#include "controller/storage/file_names.h"

namespace lockstep {
namespace {

// Each is [TEST:]CONDITION=LIMIT, with commas between. A limit may have commas of its own.
void add_checks(const std::string& list, pb::PlanSpec& spec) {
  std::vector<std::string> rules;
  for (const std::string& piece : split(list, ',')) {
    const bool is_rule =
        piece.find_first_of(":=") != std::string::npos || lower_case(trim(piece)) == "no-findings";
    if (is_rule || rules.empty()) {
      rules.push_back(piece);
    } else {
      rules.back() += "," + piece;
    }
  }
  if (rules.empty()) rules.emplace_back();
  for (const std::string& rule : rules) {
    const size_t sign = rule.find('=');
    const std::string subject = lower_case(rule.substr(0, sign));
    const size_t colon = subject.find(':');
    pb::CheckSpec check;
    if (colon != std::string::npos) check.set_test(std::string(trim(subject.substr(0, colon))));
    check.set_condition(with_dashes(std::string(trim(subject.substr(colon + 1)))));
    if (sign == std::string::npos && check.condition() != "no-findings") {
      throw bad_input(
          fmt::format("--check '{}' has no limit; write it like 'disk.read:at-least=1GB/s'",
                      printable(rule.substr(0, 60))));
    }
    check.set_limit(sign == std::string::npos ? "true" : printable(trim(rule.substr(sign + 1))));
    *spec.add_checks() = check;
  }
}

bool excludes(const std::string& option, const std::string& other) {
  const auto row = std::ranges::find(plan_options(), option, &Option::name);
  return row != plan_options().end() && std::ranges::any_of(row->excludes, [&](const auto& rule) {
           return std::ranges::count(split_words(rule.options), other) > 0;
         });
}

// The flags give that option, or one that takes its place.
bool is_displaced(const std::string& option, const Settings& flags) {
  // These may stand together in special cases, so their rows cannot exclude each other.
  static const std::set<std::pair<std::string, std::string>> kDisplacedBy = {
      {"local", "hosts"},    {"local", "hostfile"}, {"hosts", "local"}, {"hosts", "hostfile"},
      {"hostfile", "local"}, {"hostfile", "hosts"}, {"key", "local"},   {"insecure", "local"}};
  return flags.given(option) || std::ranges::any_of(plan_options(), [&](const Option& flag) {
           return flags.given(flag.name) &&
                  (kDisplacedBy.contains({option, flag.name}) || excludes(option, flag.name) ||
                   excludes(flag.name, option));
         });
}

}  // namespace

Option title_option() { return Option::text("title", "TEXT", "The report's title").in("Output"); }

const Options& plan_options() {
  static const Options kOptions =
      fleet_options() +
      Options{endpoint_option(),
              Option::duration("interval", "The step of the series of rate and latency", 10ms, 24h)
                  .by_default("1s")
                  .in("Timing"),
              title_option(), Option::text("note", "TEXT", "A remark for the report").in("Output"),
              Option::choice("answer", "Sum the figures up in one sentence, as this profile does",
                             answer_names())
                  .in("Output")};
  return kOptions;
}

pb::TestSpec test_spec_of(const Family& family, const Settings& settings) {
  pb::TestSpec test;
  test.set_family(family.name);
  test.mutable_targets()->Assign(settings.arguments.begin(), settings.arguments.end());
  for (const Option& option : family.options) {
    if (settings.given(option.name))
      (*test.mutable_options())[option.name] = settings.typed(option.name);
  }
  return test;
}

pb::PlanSpec plan_spec_of(const Family& family, const Settings& settings) {
  pb::PlanSpec spec;
  *spec.add_tests() = test_spec_of(family, settings);
  return spec;
}

bool overridden_by_flags(const std::string& option, const Settings& flags) {
  // Groups are chosen from the plan's host file.
  if (option == "hostfile" && flags.given("hosts") && flags.typed("hosts").starts_with('@'))
    return flags.given(option);
  if (is_displaced(option, flags)) return true;
  // What serves only a launch goes with it.
  const auto row = std::ranges::find(plan_options(), option, &Option::name);
  const std::vector<std::string> needs =
      split_words(row == plan_options().end() ? "" : row->prerequisites);
  return !needs.empty() && std::ranges::all_of(needs, [&](const std::string& need) {
    return is_displaced(need.substr(0, need.find('=')), flags) && !flags.meets(need);
  });
}

void take_plan_flags(const Settings& flags, pb::PlanSpec& spec) {
  for (const Option& option : plan_options()) {
    if (overridden_by_flags(option.name, flags)) spec.mutable_options()->erase(option.name);
    if (flags.given(option.name)) (*spec.mutable_options())[option.name] = flags.typed(option.name);
  }
  if (flags.given("check")) add_checks(flags.text("check"), spec);
}

void give_to_tests(const Options& options, const Settings& flags, pb::PlanSpec& spec) {
  for (const Option& option : options) {
    if (!flags.given(option.name)) continue;
    bool is_taken = false;
    for (pb::TestSpec& test : *spec.mutable_tests()) {
      if (!Settings(family_named(test.family()).options).defines(option.name)) continue;
      (*test.mutable_options())[option.name] = flags.typed(option.name);
      is_taken = true;
    }
    if (!is_taken) throw bad_input("no test of this plan takes --" + option.name + "; drop it");
  }
}

std::set<std::string> named_files_of(const pb::PlanSpec& spec) {
  std::set<std::string> paths;
  for (const pb::TestSpec& test : spec.tests()) {
    if (!test.options().contains("file")) continue;
    for (const std::string& pattern : file_patterns(test.options().at("file"))) {
      for (const std::string& target : test.targets())
        paths.insert(std::filesystem::path(target) / fill_file_pattern(pattern, "", 0, 0));
    }
  }
  return paths;
}

bool is_all_text(const pb::PlanSpec& spec) {
  std::vector<std::string> texts;
  const auto add_values = [&](const auto& table) {
    for (const auto& [name, value] : table) texts.push_back(value);
  };
  add_values(spec.options());
  for (const pb::TestSpec& test : spec.tests()) {
    add_values(test.options());
    texts.insert(texts.end(), test.targets().begin(), test.targets().end());
    texts.insert(texts.end(), {test.name(), test.on(), test.with()});
  }
  std::string all = join(texts, " ");
  std::erase_if(all, [](unsigned char byte) { return byte < ' '; });
  return printable(all) == all;
}

}  // namespace lockstep
