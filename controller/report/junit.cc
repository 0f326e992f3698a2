#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "common/text.h"
#include "controller/model/run_status.h"
#include "controller/report/formats.h"
#include "controller/report/html_text.h"
#include "controller/report/integrity_text.h"
#include "controller/report/params.h"
#include "controller/report/summary.h"
#include "controller/store/run_facts.h"

namespace lockstep {
namespace {

// XML has no way to write these two characters.
std::string xml_text(std::string_view text) {
  return absl::StrReplaceAll(escape_html(text), {{"\xef\xbf\xbe", "?"}, {"\xef\xbf\xbf", "?"}});
}

class JunitSuite {
 public:
  enum class Outcome : uint8_t { kPassed, kFailure, kError };

  void add(const std::string& group, const std::string& name, double seconds, Outcome outcome,
           const std::string& text) {
    ++counts_[outcome];
    const std::string body =
        outcome == Outcome::kPassed
            ? fmt::format("<system-out>{}</system-out>", xml_text(text))
            : fmt::format(R"(<{0} message="{1}">{1}</{0}>)",
                          outcome == Outcome::kFailure ? "failure" : "error", xml_text(text));
    cases_ += fmt::format(
        "    <testcase classname=\"lockstep.{}\" name=\"{}\" time=\"{:.3f}\">{}</testcase>\n",
        group, xml_text(name), seconds, body);
  }

  std::string document(const pb::Result& result) {
    const std::string totals = fmt::format(
        R"(name="{}" tests="{}" failures="{}" errors="{}" time="{:.3f}")",
        xml_text(result.has_title() ? result.title() : "lockstep"),
        counts_[Outcome::kPassed] + counts_[Outcome::kFailure] + counts_[Outcome::kError],
        counts_[Outcome::kFailure], counts_[Outcome::kError], result.elapsed_s());
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0} "
        "timestamp=\"{1}\">\n{2}  </testsuite>\n</testsuites>\n",
        totals, xml_text(result.started().substr(0, 19)), cases_);
  }

 private:
  std::map<Outcome, size_t> counts_;
  std::string cases_;
};

}  // namespace

std::string render_junit(const pb::Result& result) {
  using enum JunitSuite::Outcome;
  JunitSuite suite;
  for (const pb::Verdict& verdict : result.checks()) {
    suite.add("checks", verdict.check(), 0, verdict.passed() ? kPassed : kFailure,
              verdict.detail());
  }
  // Where nothing was promised, each figure has only to be measured.
  for (const Measurements& group :
       result.checks().empty() ? group_by_test(result) : std::vector<Measurements>()) {
    const std::vector<std::string> varying = varying_params(group);
    for (const pb::Measurement* m : group) {
      std::vector<std::string> lines = {format_headline(*m)};
      for (const pb::Finding& finding : m->findings())
        lines.push_back(finding.code() + ": " + finding.message());
      suite.add("figures", std::string(trim(m->test() + " " + describe_params(*m, varying))),
                m->window_s(), m->lost_hosts().empty() ? kPassed : kError, join(lines, "; "));
    }
  }
  if (has_violations(result))
    suite.add("run", "the storage kept its data", 0, kFailure, join(violation_lines(result), "; "));
  if (!has_status(result, RunStatus::kOk)) {
    std::vector<std::string> causes = {"its status is " + result.status()};
    for (const pb::RunError& error : result.errors()) causes.push_back(error_text(error));
    suite.add("run", "the run is complete", 0, kError, join(causes, "; "));
  }
  return suite.document(result);
}

}  // namespace lockstep
