#include "controller/frontends/fio/report.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <set>

#include "common/text.h"
#include "controller/analysis/figure_facts.h"
#include "controller/store/run_facts.h"

namespace lockstep::fio {
namespace {

std::vector<std::string> finding_lines(const pb::Result& result) {
  const bool has_several_hosts = client_names(result).size() > 1;
  std::vector<std::string> lines;
  for (const pb::Measurement& measurement : result.results()) {
    for (const pb::Finding& finding : measurement.findings()) {
      const std::vector<std::string> hosts(finding.hosts().begin(), finding.hosts().end());
      const bool names_hosts = !hosts.empty() && has_several_hosts;
      lines.push_back(fmt::format("{}: {}{}: {}", param_text(measurement, "name"), finding.code(),
                                  names_hosts ? " on " + name_some(hosts) : "", finding.message()));
    }
  }
  return lines;
}

// Each line once, after a blank one.
std::string paragraph_of(const std::vector<std::string>& lines, const std::string& prefix) {
  std::set<std::string> said;
  std::string text;
  for (const std::string& line : lines) {
    if (said.insert(line).second) text += prefix + printable(line) + "\n";
  }
  return text.empty() ? "" : "\n" + text;
}

}  // namespace

std::string Report::time_text() const {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm local{};
  ::localtime_r(&seconds, &local);
  return fmt::format("{:%a %b %e %H:%M:%S %Y}", local);
}

std::string render_report(const Report& report, const Invocation& call) {
  const auto wants = [&](Format format) { return call.formats.contains(format); };
  std::string text = wants(Format::kNormal) ? normal_preamble(report) : "";
  if (wants(Format::kTerse)) text += terse_text(report, call.terse_version);
  if (wants(Format::kJson) || wants(Format::kJsonPlus)) {
    text += json_text(report, wants(Format::kJsonPlus));
  }
  if (wants(Format::kNormal))
    text += normal_text(report) + paragraph_of(finding_lines(report.result), "note: ");
  return text;
}

std::string remarks_text(const pb::Result& result, bool with_findings) {
  std::vector<std::string> lines;
  if (with_findings) lines = finding_lines(result);
  for (const pb::Measurement& measurement : result.results()) {
    for (const std::string& note : measurement.notes()) lines.push_back("note: " + note);
  }
  for (const std::string& note : result.notes()) lines.push_back("note: " + note);
  return paragraph_of(lines, "lockstep: ");
}

}  // namespace lockstep::fio
