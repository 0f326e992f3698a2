#include "controller/frontends/fio/report.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <set>

#include "common/text.h"
#include "controller/analysis/figure_facts.h"

namespace lockstep::fio {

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
  if (wants(Format::kNormal)) text += normal_text(report);
  return text;
}

std::string findings_text(const pb::Result& result) {
  std::set<std::string> said;
  std::string text;
  const auto say = [&](const std::string& line) {
    if (said.insert(line).second) text += "lockstep: " + printable(line) + "\n";
  };
  for (const pb::Measurement& measurement : result.results()) {
    const std::string job = param_text(measurement, "name");
    for (const pb::Finding& finding : measurement.findings()) {
      const std::vector<std::string> hosts(finding.hosts().begin(), finding.hosts().end());
      const bool names_hosts = !hosts.empty() && result.hosts_size() > 1;
      say(fmt::format("{}: {}{}: {}", job, finding.code(),
                      names_hosts ? " on " + name_some(hosts) : "", finding.message()));
    }
    for (const std::string& note : measurement.notes()) say("note: " + note);
  }
  for (const std::string& note : result.notes()) say("note: " + note);
  return text.empty() ? "" : "\n" + text;
}

}  // namespace lockstep::fio
