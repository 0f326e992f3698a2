#include "controller/service/run_form.h"

#include <fmt/format.h>

#include "common/text.h"
#include "controller/families/table.h"
#include "controller/frontends/plan_file/plan_file.h"
#include "controller/run/plan_spec.h"
#include "controller/run/run_plan.h"
#include "controller/service/admission.h"

namespace lockstep {
namespace {

void read_pasted_plan(const std::string& text, const pb::RunForm& form,
                      pb::Submission& submission) {
  const Options options = run_options();
  Settings flags(options);
  flags.arguments = {"the plan"};
  flags.arguments.insert(flags.arguments.end(), form.targets().begin(), form.targets().end());
  const PlanFile file = read_plan_text(text, flags);
  for (const Option& option : options) {
    const bool is_taken = Settings(plan_options()).defines(option.name) || option.name == "label" ||
                          option.name == "title";
    if (is_taken || !file.settings.given(option.name)) continue;
    throw bad_input(
        fmt::format("a submitted plan cannot set '{}'; leave it out, and download the outputs from "
                    "the run's page",
                    option.name));
  }
  const pb::Result opening = opening_of(file.settings, {});
  *submission.mutable_plan() = file.spec;
  *submission.mutable_labels() = opening.labels();
  submission.set_title(opening.title());
}

// What would do the same in a terminal, for a plan of one test and nothing else.
std::vector<std::string> command_for(const pb::PlanSpec& spec) {
  if (spec.tests_size() != 1 || !spec.checks().empty() || !spec.tests(0).on().empty()) return {};
  const pb::TestSpec& test = spec.tests(0);
  std::vector<std::string> words = {"lockstep", test.family()};
  words.insert(words.end(), test.targets().begin(), test.targets().end());
  for (const auto* options : {&test.options(), &spec.options()}) {
    for (const auto& [name, value] :
         std::map<std::string, std::string>(options->begin(), options->end())) {
      if (value != "false") words.push_back("--" + name);
      if (value != "false" && value != "true") words.push_back(value);
    }
  }
  return words;
}

}  // namespace

pb::Catalog catalog_of_tests() {
  pb::Catalog catalog;
  for (const Family& family : families()) {
    if (!family.has_command) continue;
    pb::Catalog::Entry& entry = *catalog.add_families();
    entry.set_name(family.name);
    entry.set_summary(family.summary);
    entry.set_takes_target(family.most_targets > 0);
    entry.set_needs_target(family.least_targets > 0);
    for (const Option& option : family.options) {
      if (names_file_or_command(option)) continue;
      pb::Catalog::Option& shown = *entry.add_options();
      shown.set_name(option.name);
      shown.set_group(option.group);
      shown.set_help(option.help);
      shown.set_fallback(option.fallback);
      shown.mutable_choices()->Assign(option.choices.begin(), option.choices.end());
      shown.set_is_flag(option.kind == Option::Kind::kFlag);
    }
  }
  return catalog;
}

pb::Submission submission_of(const pb::RunForm& form) {
  pb::Submission submission;
  if (std::ranges::count(
          std::array{form.has_plan(), !form.plan_text().empty(), !form.profile().empty()}, true) !=
      1) {
    throw bad_input("give one of a plan, a plan's text and a profile");
  }
  if (form.has_plan()) *submission.mutable_plan() = form.plan();
  if (!form.plan_text().empty()) read_pasted_plan(form.plan_text(), form, submission);
  if (!form.hosts().empty())
    (*submission.mutable_plan()->mutable_options())["hosts"] = form.hosts();
  for (const auto& [name, value] : form.labels()) (*submission.mutable_labels())[name] = value;
  if (!form.title().empty()) submission.set_title(form.title());
  submission.set_series_by_host(form.series_by_host());
  *submission.mutable_command() = form.command();
  if (form.command().empty()) {
    for (const std::string& word : command_for(submission.plan())) submission.add_command(word);
  }
  return submission;
}

}  // namespace lockstep
