#include "controller/report/cover.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "common/text.h"
#include "controller/model/run_status.h"
#include "controller/report/html_text.h"
#include "controller/report/verdicts.h"
#include "controller/store/run_facts.h"

namespace lockstep {
namespace {

std::string targets_on_cover(const pb::Result& result) {
  const std::vector<std::string> targets = targets_of(result);
  std::set<std::string> kinds;
  for (const pb::HostInfo& host : result.hosts()) {
    const auto kind = host.inventory().find("target.file_system");
    if (kind != host.inventory().end()) kinds.insert(kind->second);
  }
  std::string text = name_some(targets);
  if (targets.size() != 1 || kinds.empty()) return text;
  return fmt::format("{} ({})", text, name_some({kinds.begin(), kinds.end()}));
}

// "2026-03-01 14:05 UTC" from RFC 3339.
std::string date_in_words(const std::string& started) {
  if (started.size() < 17 || !started.ends_with('Z')) return started;
  return started.substr(0, 10) + " " + started.substr(11, 5) + " UTC";
}

std::string margin_in_words(const pb::Verdict& verdict) {
  if (!verdict.has_margin()) return "";
  const double percent = 100 * verdict.margin();
  return fmt::format("{:+.{}f}%", percent, std::abs(percent) < 10 ? 1 : 0);
}

std::string promises_table(const pb::Result& result) {
  const auto texts = promise_rows(result);
  std::vector<HtmlRow> rows;
  for (const std::vector<std::string>& line : std::span(texts).subspan(1)) {
    const char* style = line[0] == "pass" ? "good" : "bad";
    rows.push_back(
        {{{line[0], style}, {line[1]}, {line[2]}, {line[3]}, {line[4], "number"}, {line[5]}}});
  }
  return rows.empty() ? "" : R"(<div class="promises">)" + html_table(texts[0], rows) + "</div>";
}

}  // namespace

OverallVerdict overall_verdict(const pb::Result& result) {
  using enum OverallVerdict::Kind;
  if (!has_status(result, RunStatus::kOk)) {
    return {kFail, "INCOMPLETE",
            fmt::format("This run is incomplete: its status is '{}'.", result.status())};
  }
  if (has_violations(result)) return {kFail, "FAIL", "A test of integrity found violations."};
  const size_t doubted =
      std::ranges::count_if(result.results(), [](const auto& m) { return !m.findings().empty(); });
  const std::string doubts =
      doubted == 0 ? "" : fmt::format(" See the findings on {}.", counted(doubted, "figure"));
  if (result.checks().empty())
    return {kNothingPromised, "MEASURED", "No figure was promised." + doubts};
  const size_t kept = std::ranges::count_if(result.checks(), &pb::Verdict::passed);
  const std::string count =
      fmt::format("{} of {} kept.", kept, counted(result.checks_size(), "promise"));
  if (std::cmp_equal(kept, result.checks_size())) return {kPass, "PASS", count + doubts};
  return {kFail, result.verdict() == "unproven" ? "UNPROVEN" : "FAIL", count + doubts};
}

std::vector<std::pair<std::string, std::string>> cover_facts(const pb::Result& result) {
  const std::vector<std::string> names = client_names(result);
  std::vector<std::pair<std::string, std::string>> facts = {
      {"Target", targets_on_cover(result)},
      {counted(names.size(), "host"), name_some(names)},
      {"Observed by", name_some(observer_names(result))},
      {"Date", date_in_words(result.started())}};
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

std::vector<std::vector<std::string>> promise_rows(const pb::Result& result) {
  std::vector<std::vector<std::string>> rows = {
      {"verdict", "figure", "promised", "measured", "margin", "source"}};
  for (const pb::Verdict& verdict : result.checks()) {
    rows.push_back({verdict_in_a_word(verdict),
                    verdict.has_subject() ? verdict.subject() : verdict.check(), verdict.promised(),
                    verdict.detail(), margin_in_words(verdict), verdict.source()});
  }
  return rows;
}

std::string html_cover(const pb::Result& result) {
  std::string markup = R"(<dl class="facts">)";
  for (const auto& [heading, text] : cover_facts(result)) {
    markup +=
        "<div>" + html_element("dt", "faint", heading) + html_element("dd", "", text) + "</div>";
  }
  const OverallVerdict verdict = overall_verdict(result);
  const char* style = verdict.kind == OverallVerdict::Kind::kPass   ? "good"
                      : verdict.kind == OverallVerdict::Kind::kFail ? "bad"
                                                                    : "faint";
  markup +=
      fmt::format("</dl>\n<p class=\"verdict {}\">{} {}</p>\n", style,
                  html_element("b", "", verdict.word), html_element("span", "", verdict.reason));
  if (result.has_answer()) markup += html_element("p", "answer", result.answer());
  if (result.checks().empty()) return markup;
  return markup + promises_table(result) +
         R"(<div class="signatures"><p>For the customer</p><p>For the supplier</p><p>Date</p></div>)";
}

}  // namespace lockstep
