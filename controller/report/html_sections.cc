#include "controller/report/html_sections.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/cached_share.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/sources.h"
#include "controller/model/run_status.h"
#include "controller/report/device_table.h"
#include "controller/report/host_tables.h"
#include "controller/report/html_text.h"
#include "controller/report/integrity_text.h"
#include "controller/report/interference.h"
#include "controller/report/limit_text.h"
#include "controller/report/matrix.h"
#include "controller/report/params.h"
#include "controller/report/proof.h"
#include "controller/report/summary.h"
#include "controller/store/run_facts.h"

namespace lockstep {
namespace {

constexpr size_t kMostCasesOnCards = 4;

bool is_total(const pb::Measurement* m) { return format_param(*m, "case") == "total"; }

std::string operations_and_latency(const pb::Measurement& m) {
  if (m.evidence().contains("accelerators") && m.evidence().contains("utilisation_share")) {
    return counted(static_cast<size_t>(m.evidence().at("accelerators")), "accelerator") + " · " +
           format_share(m.evidence().at("utilisation_share")) + " busy";
  }
  std::vector<std::string> parts;
  if (m.unit() == "B/s" && m.has_ops_per_s()) parts.push_back(format_value(m.ops_per_s(), "op/s"));
  if (m.has_latency_ns() && m.unit() != "FLOP/s")
    parts.push_back("p99 " + format_ns(m.latency_ns().p99()));
  return join(parts, " · ");
}

std::string headline_card(size_t section, const pb::Measurement& m, std::string caption) {
  if (headline_is_median_pair(m)) caption = "median pair" + (caption.empty() ? "" : ", " + caption);
  if (m.has_source()) caption += (caption.empty() ? "source: " : ", source: ") + m.source();
  return fmt::format(
      R"(<a class="card" href="#test-{}">{}{}{}{}{}</a>)", section,
      html_element("span", "", m.test()),
      html_element("span", m.has_value() ? "figure" : "figure bad", format_headline(m)),
      html_element("span", "", operations_and_latency(m)), html_element("span", "faint", caption),
      html_element("span", "doubt", join(finding_codes(m), ", ")));
}

std::string headline_cards(const std::vector<Measurements>& groups) {
  std::string cards;
  for (size_t section = 0; section < groups.size(); ++section) {
    Measurements all = groups[section];
    const std::vector<std::string> varying = varying_params(all);
    // A mix's operations are parts of its total, and no rivals for the best.
    if (all.size() > kMostCasesOnCards && std::ranges::any_of(all, is_total)) {
      std::erase_if(all, std::not_fn(is_total));
    }
    if (all.size() > kMostCasesOnCards) {
      const pb::Measurement& best = best_measurement(all);
      cards += headline_card(
          section, best, fmt::format("best of {}: {}", all.size(), describe_params(best, varying)));
      continue;
    }
    for (const pb::Measurement* m : all)
      cards += headline_card(section, *m, describe_params(*m, varying));
  }
  return R"(<div class="cards">)" + cards + "</div>\n";
}

// A run can repeat one finding a thousand times: the first stands for the rest, which each test's
// table marks. Every culprit is named for each test, and comes first.
std::string finding_notices(const std::vector<Measurements>& groups) {
  std::map<std::tuple<bool, std::string, std::string>, std::vector<std::string>> texts_by_kind;
  for (const Measurements& group : groups) {
    const std::vector<std::string> varying = varying_params(group);
    for (const pb::Measurement* m : group) {
      const std::string params = varying.empty() ? "" : " (" + describe_params(*m, varying) + ")";
      for (const pb::Finding& finding : m->findings()) {
        const std::string hosts = name_some({finding.hosts().begin(), finding.hosts().end()});
        const bool blames = finding.code().starts_with("slow-");
        texts_by_kind[{!blames, finding.code(), blames ? m->test() + hosts : ""}].push_back(
            m->test() + params + (hosts.empty() ? "" : " on " + hosts) + ": " + finding.message());
      }
    }
  }
  std::string markup;
  for (const auto& [kind, texts] : texts_by_kind) {
    const std::string more =
        texts.size() > 1 ? fmt::format("and {} more like it", texts.size() - 1) : "";
    markup += fmt::format("<p class=\"notice doubt\">{} {} {}</p>\n",
                          html_element("b", "", std::get<1>(kind)), escape_html(texts[0]),
                          html_element("i", "faint", more));
  }
  return markup;
}

// From headings and rows, each of which begins with its label.
std::string table_of_numbers(const std::vector<std::vector<std::string>>& texts,
                             size_t label_columns = 1) {
  if (texts.empty()) return "";
  std::vector<HtmlRow> rows;
  for (const std::vector<std::string>& line : std::span(texts).subspan(1)) {
    std::vector<HtmlCell>& cells = rows.emplace_back().cells;
    for (const std::string& text : line) {
      cells.push_back({text, cells.size() < label_columns ? ""
                             : text.starts_with('!')      ? "number bad"
                                                          : "number"});
    }
  }
  return html_table(texts[0], rows);
}

// For a run like a survey: several hosts, and one figure from each of many tests.
std::string hosts_by_tests(const pb::Result& result, size_t tests) {
  if (result.hosts_size() < 2 || tests < 4 || std::cmp_less(tests, result.results_size()))
    return "";
  return table_of_numbers(survey_rows(result));
}

std::string inventory_text(const std::map<std::string, std::vector<std::string>>& hosts_by_value) {
  if (hosts_by_value.size() == 1) return hosts_by_value.begin()->first;
  std::vector<std::pair<std::string, std::vector<std::string>>> rarest_first(hosts_by_value.begin(),
                                                                             hosts_by_value.end());
  std::ranges::stable_sort(rarest_first, {}, [](const auto& entry) { return entry.second.size(); });
  std::vector<std::string> parts;
  parts.reserve(rarest_first.size());
  for (const auto& [value, hosts] : rarest_first) {
    parts.push_back(value + " (" + name_some(hosts) + ")");
  }
  return name_some(parts);
}

}  // namespace

std::string html_overview(const pb::Result& result, const std::vector<Measurements>& groups) {
  std::string markup;
  for (const std::string& line : error_lines(result))
    markup += html_element("p", "notice bad", line);
  for (const std::string& line : violation_lines(result))
    markup += html_element("p", "notice bad", line);
  markup += headline_cards(groups);

  for (const std::string& note : result.notes()) markup += html_element("p", "notice", note);
  const std::string findings = finding_notices(groups);
  markup += html_section("Findings", findings);
  if (findings.empty() && !groups.empty() && !has_violations(result) &&
      has_status(result, RunStatus::kOk)) {
    markup += html_element("p", "good", "No findings.");
  }
  if (const std::string proof = describe_proof(result); !proof.empty()) {
    markup += html_element("p", "", proof);
  }
  markup += html_section("What held each figure back", html_limits(result));
  markup += html_section("Alone and together", table_of_numbers(interference_rows(result)));
  markup += html_section("By host", hosts_by_tests(result, groups.size()));
  markup += html_section("By device", table_of_numbers(device_rows(result), kDeviceNamingColumns));
  return markup;
}

std::string html_figures(const Measurements& group) {
  const std::vector<std::string> varying = varying_params(group);
  std::vector<std::string> headers = varying;
  headers.insert(headers.end(), {"figure", "spread", "operations", "p50", "p99", "max", "source",
                                 "where", "limit", ""});
  std::vector<HtmlRow> rows;
  for (const pb::Measurement* m : group) {
    std::vector<HtmlCell>& cells = rows.emplace_back().cells;
    for (const std::string& name : varying) {
      cells.push_back({m->params().contains(name) ? format_param(name, m->params().at(name)) : ""});
    }
    cells.push_back({format_headline(*m), "number"});
    cells.push_back({m->has_repeats() ? format_share(m->repeats().spread()) : "", "number"});
    cells.push_back(
        {m->has_ops_per_s() && m->unit() == "B/s" ? format_value(m->ops_per_s(), "op/s") : "",
         "number"});
    for (const double ns : {m->latency_ns().p50(), m->latency_ns().p99(), m->latency_ns().max()}) {
      cells.push_back(
          {m->has_latency_ns() && m->unit() != "FLOP/s" ? format_ns(ns) : "", "number"});
    }
    cells.push_back({m->source()});
    cells.push_back({m->has_cached_share() ? cached_share_in_words(*m) : ""});
    cells.push_back({m->limit().code()});
    std::vector<std::string> remarks = finding_codes(*m);
    remarks.insert(remarks.end(), m->marks().begin(), m->marks().end());
    cells.push_back({join(remarks, ", "), m->findings().empty() ? "" : "doubt"});
  }
  for (auto column = std::ssize(headers) - 1; column >= 0; --column) {
    if (std::ranges::any_of(rows,
                            [&](const HtmlRow& row) { return !row.cells[column].text.empty(); })) {
      continue;
    }
    headers.erase(headers.begin() + column);
    for (HtmlRow& row : rows) row.cells.erase(row.cells.begin() + column);
  }
  return html_element("p", "faint", describe_params(*group[0], fixed_params(group))) +
         html_table(headers, rows);
}

std::string html_inventory(const pb::Result& result) {
  std::vector<std::string> names;
  for (const pb::HostInfo& host : result.hosts()) names.push_back(host.name());
  std::vector<HtmlRow> rows;
  for (const auto& [fact, by_host] : inventory_of(result)) {
    std::map<std::string, std::vector<std::string>> hosts_by_value;
    for (const pb::HostInfo& host : result.hosts()) {
      const auto found = by_host.find(host.name());
      if (found != by_host.end()) hosts_by_value[found->second].push_back(host.name());
      if (found == by_host.end() && host.took_part()) hosts_by_value["none"].push_back(host.name());
    }
    const bool differs = hosts_by_value.size() > 1 && fact != "host.name";
    rows.push_back({{{fact, "faint"}, {inventory_text(hosts_by_value)}}, differs ? "differs" : ""});
  }
  std::ranges::stable_partition(rows, [](const HtmlRow& row) { return !row.style.empty(); });
  return html_element("p", "", counted(names.size(), "host") + ": " + name_some(names)) +
         html_table({"fact", names.size() > 1 ? "value (highlighted where hosts differ)" : "value"},
                    rows);
}

}  // namespace lockstep
