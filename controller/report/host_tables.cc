#include "controller/report/host_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/report/device_table.h"
#include "controller/report/params.h"
#include "controller/report/summary.h"
#include "controller/report/table.h"

namespace lockstep {
namespace {

std::string fact_or(const pb::HostInfo& host, const std::string& name,
                    const std::string& otherwise) {
  const auto found = host.inventory().find(name);
  return found == host.inventory().end() ? otherwise : printable(found->second);
}

std::string reachability_table(const pb::Result& result) {
  Table table({"host", "agent", "calls itself", "CPUs", "memory"}, 3);
  for (const pb::HostInfo& host : result.hosts()) {
    table.add({printable(host.name()), host.took_part() ? printable(host.version()) : "no answer",
               fact_or(host, "host.name", ""), fact_or(host, "cpu.count", ""),
               fact_or(host, "memory.total", "")});
  }
  return table.render();
}

// Each host's figure; for a network test, the median of the pairs that it is in.
std::map<std::string, double> figures_by_host(const pb::Measurement& measurement) {
  std::map<std::string, std::vector<double>> values;
  for (const pb::PairFigure& pair : measurement.pairs()) {
    if (!pair.has_value()) continue;
    values[pair.from()].push_back(pair.value());
    values[pair.to()].push_back(pair.value());
  }
  for (const pb::HostFigure& host : measurement.hosts()) {
    if (measurement.pairs().empty() && host.has_value()) values[host.name()] = {host.value()};
  }
  std::map<std::string, double> figures;
  for (const auto& [name, own] : values) figures[name] = median(own);
  return figures;
}

// A test's cells: one for each host, then the median and the total.
std::vector<std::string> survey_cells(const pb::Result& result,
                                      const pb::Measurement& measurement) {
  const std::map<std::string, double> figures = figures_by_host(measurement);
  std::set<std::string> slow;
  for (const pb::Finding& finding : measurement.findings()) {
    const bool own_link =
        finding.hosts_size() == 1 && (finding.code() == "slow-link" || finding.code() == "mtu");
    if (finding.code() == "slow-host" || own_link)
      slow.insert(finding.hosts().begin(), finding.hosts().end());
  }
  std::vector<std::string> cells;
  std::vector<double> values;
  for (const pb::HostInfo& host : result.hosts()) {
    const auto figure = figures.find(host.name());
    if (figure == figures.end()) {
      cells.emplace_back("-");
      continue;
    }
    values.push_back(figure->second);
    cells.push_back((slow.contains(host.name()) ? "! " : "") +
                    format_figure(measurement, figure->second));
  }
  if (result.hosts_size() == 1) return cells;
  const bool adds_up = measurement.unit().ends_with("/s") && measurement.pairs().empty();
  cells.push_back(values.empty() ? "-" : format_figure(measurement, median(values)));
  cells.push_back(adds_up ? format_headline(measurement) : "");
  return cells;
}

}  // namespace

std::vector<std::vector<std::string>> survey_rows(const pb::Result& result) {
  // A few hosts go across, which fits a terminal. A fleet goes down, a line for each host.
  constexpr int kMostHostsAcross = 4;
  const bool across = result.hosts_size() <= kMostHostsAcross;
  std::vector<std::vector<std::string>> lines = {{across ? "test" : "host"}};
  for (const pb::HostInfo& host : result.hosts()) lines[0].push_back(printable(host.name()));
  if (result.hosts_size() > 1) lines[0].insert(lines[0].end(), {"median", "total"});
  for (const pb::Measurement& measurement : result.results()) {
    std::vector<std::string>& line = lines.emplace_back(survey_cells(result, measurement));
    line.insert(line.begin(), printable(measurement.test()));
  }
  std::vector<std::vector<std::string>> rows = lines;
  if (!across) {
    rows.assign(lines[0].size(), {});
    for (const std::vector<std::string>& line : lines) {
      for (size_t i = 0; i < line.size(); ++i) rows[i].push_back(line[i]);
    }
  }
  return rows;
}

std::string render_inventories(const pb::Result& result) {
  std::set<std::string> names;
  for (const pb::HostInfo& host : result.hosts()) {
    for (const auto& [name, fact] : host.inventory()) names.insert(name);
  }
  names.erase("host.name");
  std::string shared;
  std::string differing;
  size_t width = 0;
  for (const std::string& name : names) width = std::max(width, display_width(printable(name)));
  for (const std::string& name : names) {
    std::map<std::string, std::vector<std::string>> holders;
    for (const pb::HostInfo& host : result.hosts()) {
      if (host.took_part()) {
        holders[fact_or(host, name, "absent")].push_back(printable(host.name()));
      }
    }
    for (const auto& [fact, hosts] : holders) {
      const std::string line = fmt::format("  {:{}}  {}", printable(name), width, fact);
      if (holders.size() == 1) shared += line + "\n";
      if (holders.size() > 1) differing += fmt::format("{}  ({})\n", line, name_some(hosts));
    }
  }
  return reachability_table(result) + (differing.empty() ? "" : "\nWhat differs\n" + differing) +
         (shared.empty() ? "" : "\nOn every host that answered\n" + shared);
}

std::string render_survey(const pb::Result& result) {
  if (result.results().empty()) return "";
  return table_of_rows(survey_rows(result)).render() + render_devices(result) +
         render_remarks(result);
}

}  // namespace lockstep
