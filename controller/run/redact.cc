#include "controller/run/redact.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/text.h"
#include "controller/analysis/finding_words.h"
#include "controller/analysis/glossary.h"
#include "controller/analysis/measure.h"
#include "controller/report/answers.h"
#include "controller/report/integrity_text.h"
#include "controller/run/plan_spec.h"
#include "controller/run/public_parts.h"
#include "controller/run/read_check.h"
#include "controller/storage/file_names.h"

namespace lockstep {
namespace {

constexpr const char* kLeftOut = "its words are left out of this redacted copy";

// What the checks of a run that has ended may name.
CheckSubjects subjects_measured_in(const pb::Result& result) {
  CheckSubjects subjects;
  for (const pb::Measurement& figure : result.results()) {
    Step step;
    if (const auto unit = unit_named(figure.unit())) step.tests.push_back({figure.test(), *unit});
    for (const auto& [name, value] : figure.params()) step.params.set_flag(name, true);
    subjects.add(step);
  }
  return subjects;
}

class Redaction {
 public:
  explicit Redaction(const pb::Result& whole) : whole_(whole) {}

  pb::Result make() {
    copy_public_fields(whole_, copy_);
    copy_.add_notes("This copy is redacted: it has no names, paths, title, notes or labels.");
    for (const pb::HostInfo& host : whole_.hosts()) add_host(host);
    if (whole_.has_plan()) add_plan();
    for (const pb::Measurement& figure : whole_.results()) add_figure(figure);
    for (const pb::RunError& error : whole_.errors()) {
      pb::RunError& shown = *copy_.add_errors();
      if (!error.host().empty()) shown.set_host(alias("host", error.host()));
      shown.set_message(fmt::format("there was an error; {}", kLeftOut));
    }
    add_verdicts();
    if (whole_.has_answer() && copy_.plan().options().contains("answer"))
      copy_.set_answer(answer_of(copy_.plan().options().at("answer"), copy_));
    if (const std::string answer = integrity_answer(copy_); !copy_.has_answer() && !answer.empty())
      copy_.set_answer(answer);
    return std::move(copy_);
  }

 private:
  // "host-3": the same for the same name, so that figures are told apart as they were.
  std::string alias(const std::string& kind, const std::string& name) {
    auto& numbers = aliases_[kind];
    // Plans and checks name tests and hosts without regard to case.
    const std::string key = kind == "target" ? name : lower_case(trim(name));
    return fmt::format("{}-{}", kind, numbers.try_emplace(key, numbers.size() + 1).first->second);
  }

  std::string test_name(const std::string& name) {
    return name.empty() || is_public_test_name(name) ? name : alias("test", name);
  }

  std::string setting(const std::string& family, const std::string& name, const std::string& text) {
    if (name == "name") return test_name(text);
    return is_public_setting(family, name) ? text : alias(name, text);
  }

  // The workers that shared a file still do.
  std::string file_names(const std::string& list) {
    std::vector<std::string> patterns = file_patterns(list);
    for (std::string& pattern : patterns) {
      std::string shown = alias("file", pattern);
      for (const std::string word : {"{host}", "{worker}", "{file}"}) {
        if (pattern.find(word) != std::string::npos) shown += "." + word;
      }
      pattern = shown;
    }
    return join(patterns, ":");
  }

  void add_host(const pb::HostInfo& host) {
    pb::HostInfo& shown = *copy_.add_hosts();
    copy_public_fields(host, shown);
    shown.set_name(alias("host", host.name()));
    shown.set_machine_id(alias("machine", host.machine_id()));
    for (const auto& [name, fact] : host.inventory()) {
      // Whoever mounts a FUSE file system chooses what follows the dot.
      const size_t end = name == "target.file_system" ? fact.find('.') : std::string::npos;
      if (is_public_fact(name)) (*shown.mutable_inventory())[name] = fact.substr(0, end);
    }
  }

  void add_test(const pb::TestSpec& test, pb::TestSpec& shown) {
    shown.set_family(test.family());
    shown.set_name(test_name(test.name()));
    shown.set_with(test_name(test.with()));
    shown.set_once(test.once());
    for (const std::string& target : test.targets()) shown.add_targets(alias("target", target));
    auto& options = *shown.mutable_options();
    for (const auto& [name, text] : test.options()) {
      if (is_public_setting(test.family(), name)) options[name] = text;
      if (name == "keep") options[name] = alias(name, text);
      if (name == "file") options[name] = file_names(text);
    }
  }

  void add_plan() {
    const pb::PlanSpec& plan = whole_.plan();
    pb::PlanSpec& shown = *copy_.mutable_plan();
    shown.set_interference(plan.interference());
    Settings checked(plan_options());
    for (const char* name : {"interval", "answer"}) {
      if (!plan.options().contains(name)) continue;
      checked.set(name, plan.options().at(name));
      (*shown.mutable_options())[name] = checked.text(name);
    }
    for (const pb::TestSpec& test : plan.tests()) add_test(test, *shown.add_tests());
  }

  void add_figure(const pb::Measurement& figure) {
    pb::Measurement& shown = *copy_.add_results();
    copy_public_fields(figure, shown);
    const std::string family = family_name(figure.test());
    for (const auto& [name, value] : figure.params()) {
      auto& param = (*shown.mutable_params())[name];
      if (value.has_number_value() || value.has_bool_value()) {
        param = value;
      } else {
        param.set_string_value(setting(family, with_dashes(name), value.string_value()));
      }
    }
    for (const auto& [name, how] : figure.method()) {
      if (is_public_method(name)) (*shown.mutable_method())[name] = how;
    }
    for (const std::string& host : figure.lost_hosts()) shown.add_lost_hosts(alias("host", host));
    for (const pb::Finding& finding : figure.findings()) add_finding_to(shown, finding);
    for (int place = 0; place < figure.violations_size(); ++place) {
      pb::Violation& violation = *shown.mutable_violations(place);
      for (const std::string& host : figure.violations(place).hosts())
        violation.add_hosts(alias("host", host));
      violation.set_file(alias("file", figure.violations(place).file()));
    }
    if (figure.has_limit()) add_limit_hosts(figure.limit(), *shown.mutable_limit());
    for (const pb::HostFigure& host : figure.hosts()) {
      pb::HostFigure& own = *shown.add_hosts();
      copy_public_fields(host, own);
      own.set_name(alias("host", host.name()));
    }
    for (const pb::PairFigure& pair : figure.pairs()) {
      pb::PairFigure& own = *shown.add_pairs();
      copy_public_fields(pair, own);
      own.set_from(alias("host", pair.from()));
      own.set_to(alias("host", pair.to()));
      if (!pair.error().empty()) own.set_error(fmt::format("it failed; {}", kLeftOut));
    }
  }

  void add_limit_hosts(const pb::Limit& limit, pb::Limit& shown) {
    for (const std::string& host : limit.hosts()) shown.add_hosts(alias("host", host));
    for (int place = 0; place < limit.others_size(); ++place)
      add_limit_hosts(limit.others(place), *shown.mutable_others(place));
  }

  void add_finding_to(pb::Measurement& figure, const pb::Finding& finding) {
    pb::Finding& shown = *figure.add_findings();
    const Term* term = find_term("finding", finding.code());
    shown.set_code(term != nullptr ? finding.code() : alias("finding", finding.code()));
    // Facts that are text may name something, so only one that needs none is worded in full.
    pb::Finding numbers = finding;
    for (const auto& [name, fact] : finding.facts().fields()) {
      if (!fact.has_number_value()) numbers.mutable_facts()->mutable_fields()->erase(name);
    }
    shown.set_message(word_finding(numbers, figure)
                          .value_or(std::string(term != nullptr ? term->meaning : kLeftOut)));
    for (const std::string& host : finding.hosts()) shown.add_hosts(alias("host", host));
  }

  pb::CheckSpec check_with_aliases(const pb::CheckSpec& check) {
    pb::CheckSpec shown;
    shown.set_test(check.test());
    shown.set_condition(check.condition());
    shown.set_limit(check.limit());
    // Nothing has checked the grammar of these values, so one stays only if it selects a figure.
    for (const auto& [name, text] : check.where()) {
      const Check alone{.test = lower_case(trim(check.test())),
                        .where = {{name, lower_case(trim(text))}}};
      const auto& figures = whole_.results();
      const auto selected = std::ranges::find_if(
          figures, [&](const pb::Measurement& figure) { return check_selects(alone, figure); });
      const auto& params =
          selected == figures.end()
              ? pb::Measurement::default_instance().params()
              : copy_.results(static_cast<int>(selected - figures.begin())).params();
      std::string& value = (*shown.mutable_where())[name] = "none";
      for (const auto& [key, param] : params) {
        if (with_dashes(key) == name)
          value = param.has_string_value() ? param.string_value() : text;
      }
    }
    return shown;
  }

  // The verdicts stand as they were given. Only their words are made again.
  void add_verdicts() {
    const CheckSubjects subjects = subjects_measured_in(copy_);
    for (int place = 0; place < whole_.checks_size(); ++place) {
      pb::Verdict& shown = *copy_.add_checks();
      copy_public_fields(whole_.checks(place), shown);
      shown.set_check(fmt::format("check {}", place + 1));
      shown.set_detail(kLeftOut);
      if (place >= whole_.plan().checks_size()) continue;
      try {
        const pb::CheckSpec check = check_with_aliases(whole_.plan().checks(place));
        const pb::Verdict again = judge(read_check(check, subjects, {}, ""), copy_);
        *copy_.mutable_plan()->add_checks() = check;
        shown.set_check(again.check());
        shown.set_subject(again.subject());
        shown.set_promised(again.promised());
        if (again.passed() == shown.passed() && again.margin() == shown.margin())
          shown.set_detail(again.detail());
      } catch (const Error&) {
        // The run ended before the test that it names.
        continue;
      }
    }
  }

  const pb::Result& whole_;
  pb::Result copy_;
  // By kind, then by name.
  std::map<std::string, std::map<std::string, size_t>> aliases_;
};

}  // namespace

pb::Result redacted(const pb::Result& result) { return Redaction(result).make(); }

}  // namespace lockstep
