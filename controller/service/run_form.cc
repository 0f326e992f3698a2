#include "controller/service/run_form.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "common/text.h"
#include "controller/families/table.h"
#include "controller/frontends/plan_file/plan_file.h"
#include "controller/frontends/profile/profile.h"
#include "controller/run/plan_spec.h"
#include "controller/run/plan_text.h"
#include "controller/run/run_plan.h"
#include "controller/service/admission.h"

namespace lockstep {
namespace {

// A job file can include the server's files, and quote its environment.
void refuse_fio_job(const std::string& text) {
  for (const std::string& line : split(text, '\n')) {
    const std::string key(trim(line.substr(0, line.find('='))));
    if (key != "[global]" && key != "rw" && key != "readwrite" && key != "ioengine") continue;
    throw bad_input(
        "that is a fio job, which the form does not take; submit it with 'lockstep fio JOB "
        "--server', or paste what its --save-plan writes");
  }
}

Settings form_flags(const Options& options, const std::string& name,
                    const std::vector<std::string>& targets) {
  Settings flags(options);
  flags.arguments = {name};
  flags.arguments.insert(flags.arguments.end(), targets.begin(), targets.end());
  return flags;
}

void take_plan_file(const PlanFile& file, pb::Submission& submission) {
  for (const Option& option : file.settings.options()) {
    const bool is_taken = Settings(plan_options()).defines(option.name) || option.name == "label";
    if (is_taken || !file.settings.given(option.name)) continue;
    throw file.origins.placed(
        option.name,
        bad_input(fmt::format(
            "a submitted plan cannot set '{}'; leave it out, and download the outputs from "
            "the run's page",
            option.name)));
  }
  *submission.mutable_plan() = file.spec;
  *submission.mutable_labels() = opening_of(file.settings, {}).labels();
}

Origins read_pasted_plan(const pb::RunForm& form, pb::Submission& submission) {
  refuse_fio_job(form.plan_text());
  const Options options = run_options();
  const Settings flags =
      form_flags(options, "the plan", {form.targets().begin(), form.targets().end()});
  PlanFile file = read_plan_text(form.plan_text(), flags);
  take_plan_file(file, submission);
  // The form's own field then chooses them.
  if (!form.hosts().empty()) file.origins.set("hosts", "");
  return file.origins;
}

void add_flag_words(const google::protobuf::Map<std::string, std::string>& options,
                    std::vector<std::string>& words) {
  for (const auto& [name, value] :
       std::map<std::string, std::string>(options.begin(), options.end())) {
    if (value != "false") words.push_back("--" + name);
    if (value != "false" && value != "true") words.push_back(value);
  }
}

void read_chosen_profile(const pb::RunForm& form, pb::Submission& submission) {
  const Options own = profile_options();
  const Options options = own + run_options();
  Settings flags =
      form_flags(options, form.profile(), {form.targets().begin(), form.targets().end()});
  auto chosen = form.profile_options();
  if (form.quick()) chosen["quick"] = "true";
  for (const auto& [name, value] : chosen) {
    if (!Settings(own).defines(name))
      throw bad_input(
          fmt::format("a profile has no option '{}'; see 'lockstep profile --help'", name));
    flags.set(name, value);
  }
  take_plan_file(read_profile(flags), submission);
  std::vector<std::string> words = {"lockstep", "profile"};
  words.insert(words.end(), flags.arguments.begin(), flags.arguments.end());
  add_flag_words(chosen, words);
  submission.mutable_command()->Assign(words.begin(), words.end());
}

// What would do the same in a terminal, for a plan of one test and nothing else.
std::vector<std::string> command_for(const pb::PlanSpec& spec) {
  if (spec.tests_size() != 1 || !spec.checks().empty() || !spec.tests(0).on().empty()) return {};
  const pb::TestSpec& test = spec.tests(0);
  std::vector<std::string> words = {"lockstep", test.family()};
  auto options = test.options();
  if (const std::string& first = family_named(test.family()).first_argument;
      options.contains(first)) {
    words.push_back(options.at(first));
    options.erase(first);
  }
  words.insert(words.end(), test.targets().begin(), test.targets().end());
  add_flag_words(options, words);
  add_flag_words(spec.options(), words);
  return words;
}

void offer_option(const Option& option, bool is_usual, pb::Catalog::Entry& entry) {
  if (has_unstated_reach(option) || !option.refusal.empty() ||
      (option.reach == Option::Reach::kGrant && option.kind == Option::Kind::kText))
    return;
  pb::Catalog::Option& shown = *entry.add_options();
  shown.set_name(option.name);
  shown.set_group(option.group);
  shown.set_help(option.help);
  shown.set_fallback(option.fallback);
  shown.mutable_choices()->Assign(option.choices.begin(), option.choices.end());
  shown.set_is_usual(is_usual);
  shown.set_is_flag(option.kind == Option::Kind::kFlag);
}

void offer_family(const Family& family, pb::Catalog::Entry& entry) {
  entry.set_takes_target(entry.takes_target() || family.most_targets > 0);
  entry.set_needs_target(entry.needs_target() || family.least_targets > 0);
}

// Of the options that replace a key, only those whose key its plan has.
void offer_profile(pb::Catalog::Entry& entry) {
  const Options options = profile_options() + run_options();
  const pb::PlanSpec spec = read_profile(form_flags(options, entry.name(), {"/"})).spec;
  std::set<std::string> keys = {"quick", "only"};
  for (const pb::TestSpec& test : spec.tests()) {
    offer_family(family_named(test.family()), entry);
    for (const auto& [key, value] : test.options()) keys.insert(key == "total-size" ? "size" : key);
  }
  for (const Option& option : profile_options()) {
    if (keys.contains(option.name)) offer_option(option, true, entry);
  }
}

pb::Catalog make_catalog() {
  pb::Catalog catalog;
  for (const Family& family : families()) {
    if (!family.has_command) continue;
    pb::Catalog::Entry& entry = *catalog.add_families();
    entry.set_name(family.name);
    entry.set_summary(family.summary);
    offer_family(family, entry);
    const std::vector<std::string> usual = usual_options_of(family);
    for (const Option& option : family.options)
      offer_option(option, std::ranges::count(usual, option.name) > 0, entry);
  }
  for (const auto& [name, question] : profile_questions()) {
    pb::Catalog::Entry& entry = *catalog.add_profiles();
    entry.set_name(name);
    entry.set_summary(question);
    try {
      offer_profile(entry);
    } catch (const Error& error) {
      entry.set_summary(error.what());
    }
  }
  return catalog;
}

}  // namespace

pb::Catalog catalog_of_tests() {
  static const pb::Catalog kCatalog = make_catalog();
  return kCatalog;
}

pb::RunForm form_of(pb::Submission submission) {
  pb::RunForm form;
  form.set_title(title_of(submission));
  *form.mutable_labels() = submission.labels();
  form.mutable_labels()->erase("schedule");
  pb::PlanSpec& spec = *submission.mutable_plan();
  for (const auto& [name, value] :
       std::map<std::string, std::string>(spec.options().begin(), spec.options().end())) {
    if (name == "hosts") form.set_hosts(value);
    if (name == "hosts" || name == "title" || !is_open_plan_option(name))
      spec.mutable_options()->erase(name);
  }
  form.set_plan_text(render_plan_file(spec, "plan.toml"));
  return form;
}

pb::Submission submission_of(const pb::RunForm& form, Origins& origins) {
  pb::Submission submission;
  if (std::ranges::count(
          std::array{form.has_plan(), !form.plan_text().empty(), !form.profile().empty()}, true) !=
      1) {
    throw bad_input("give one of a plan, a plan's text and a profile");
  }
  if (form.has_plan()) *submission.mutable_plan() = form.plan();
  if (!form.plan_text().empty()) origins = read_pasted_plan(form, submission);
  if (!form.profile().empty()) read_chosen_profile(form, submission);
  if (!form.hosts().empty())
    (*submission.mutable_plan()->mutable_options())["hosts"] = form.hosts();
  for (const auto& [name, value] : form.labels()) (*submission.mutable_labels())[name] = value;
  if (!form.title().empty()) submission.set_title(form.title());
  submission.set_series_by_host(form.series_by_host());
  submission.set_gives_way(form.gives_way());
  if (!form.command().empty()) *submission.mutable_command() = form.command();
  if (submission.command().empty()) {
    for (const std::string& word : command_for(submission.plan())) submission.add_command(word);
  }
  return submission;
}

}  // namespace lockstep
