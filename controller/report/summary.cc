#include "controller/report/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include <sys/ioctl.h>
#include <unistd.h>
#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/cached_share.h"
#include "controller/analysis/limits.h"
#include "controller/model/run_status.h"
#include "controller/report/device_table.h"
#include "controller/report/evidence.h"
#include "controller/report/grid.h"
#include "controller/report/integrity_text.h"
#include "controller/report/interference.h"
#include "controller/report/limit_text.h"
#include "controller/report/matrix.h"
#include "controller/report/params.h"
#include "controller/report/proof.h"
#include "controller/report/sheet.h"
#include "controller/report/table.h"
#include "controller/store/run_facts.h"

namespace lockstep {
namespace {

// More hosts than this are shown by their range.
constexpr size_t kMostHostsListed = 4;
constexpr size_t kDeepestIndent = 24;

// Only a terminal has an edge. In a file or a pipe, a sentence stays on one line for grep.
std::string paragraph(std::string_view start, std::string_view text, size_t indent) {
  constexpr size_t kLeastWidth = 40;
  winsize window{};
  const bool has_edge = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  return wrapped(start, text, indent,
                 has_edge ? std::max<size_t>(window.ws_col - 1, kLeastWidth) : SIZE_MAX);
}

std::string setup_section(const pb::Result& result, const Measurements& all) {
  const size_t present = std::ranges::count_if(result.hosts(), [](const pb::HostInfo& host) {
    return host.took_part() && !host.observes();
  });
  const size_t clients = client_names(result).size();
  std::string text = counted(clients, "host");
  if (present != clients) text = fmt::format("{} of {} took part", present, text);
  if (const std::vector<std::string> observers = observer_names(result); !observers.empty())
    text += ", observed by " + printable(name_some(observers));
  std::vector<double> sets;
  for (const pb::Measurement* measurement : all) {
    if (measurement->has_working_set()) sets.push_back(measurement->working_set());
  }
  if (!sets.empty()) {
    const auto [least, most] = std::ranges::minmax(sets);
    text +=
        ", working set " + (least < most ? format_bytes(least) + " to " : "") + format_bytes(most);
  }
  std::vector<std::string> shared = fixed_params(all);
  if (format_param(*all[0], "clients") == std::to_string(present)) std::erase(shared, "clients");
  const std::string settings = describe_params(*all[0], shared);
  return "\nSetup\n" + paragraph("  ", text, 4) +
         (settings.empty() ? "" : paragraph("  ", settings, 4));
}

std::string label_of(const pb::Measurement& measurement, const std::vector<std::string>& varying) {
  const std::string settings = describe_params(measurement, varying);
  const std::string name = format_param(measurement, "name");
  return (name.empty() ? "" : name + ": ") + printable(measurement.test()) +
         (settings.empty() ? "" : " (" + settings + ")");
}

// Tests with different names are no sweep, however alike.
std::vector<Measurements> group_by_test_and_name(const pb::Result& result) {
  std::vector<Measurements> groups;
  for (const Measurements& test : group_by_test(result)) {
    std::map<std::string, size_t> places;
    for (const pb::Measurement* measurement : test) {
      const auto [place, added] = places.emplace(format_param(*measurement, "name"), groups.size());
      if (added) groups.emplace_back();
      groups[place->second].push_back(measurement);
    }
  }
  return groups;
}

std::string interference_section(const pb::Result& result) {
  const auto rows = interference_rows(result);
  if (rows.empty()) return "";
  return "\nAlone and together\n" + table_of_rows(rows).render("  ");
}

struct SummaryRow {
  std::string label;
  const pb::Measurement* measurement;
};

std::string figures_table(const std::vector<SummaryRow>& rows) {
  Table table({"test", "result", "offered", "of peak", "95% interval", "spread", "operations",
               "first byte", "median", "p99", "max", "time", "where"});
  for (const auto& [label, figure] : rows) {
    const auto when = [](bool present, const std::string& text) { return present ? text : ""; };
    const auto in_unit = [&](double value) { return format_figure(*figure, value); };
    const bool timed = figure->has_latency_ns();
    const bool has_peak = figure->theoretical() > 0 && figure->has_value();
    table.add({label + when(headline_is_median_pair(*figure), ", median pair"),
               format_headline(*figure), when(figure->has_offered(), in_unit(figure->offered())),
               when(has_peak && figure->unit().ends_with("/s"),
                    format_share(figure->value() / figure->theoretical())),
               when(figure->has_repeats(), in_unit(figure->repeats().ci_low()) + " to " +
                                               in_unit(figure->repeats().ci_high())),
               when(figure->has_repeats(), format_share(figure->repeats().spread())),
               when(figure->unit() == "B/s" && figure->has_ops_per_s(),
                    format_value(figure->ops_per_s(), "op/s")),
               when(figure->has_first_byte_ns(), format_ns(figure->first_byte_ns().p50())),
               when(timed && figure->unit() != "ns", format_ns(figure->latency_ns().p50())),
               when(timed, format_ns(figure->latency_ns().p99())),
               when(timed, format_ns(figure->latency_ns().max())),
               when(figure->window_s() > 0, format_ns(figure->window_s() * 1e9)),
               printable(cached_share_in_words(*figure))});
  }
  return table.render();
}

std::string host_range(const pb::Measurement& measurement) {
  std::vector<const pb::HostFigure*> hosts;
  for (const pb::HostFigure& host : measurement.hosts()) {
    if (host.has_value()) hosts.push_back(&host);
  }
  if (hosts.size() < 2 || !measurement.pairs().empty()) return "";
  std::ranges::sort(hosts, {}, &pb::HostFigure::value);
  const auto shown = [&](const pb::HostFigure* host) {
    return fmt::format("{} {}", printable(host->name()), format_figure(measurement, host->value()));
  };
  std::vector<std::string> parts;
  if (hosts.size() <= kMostHostsListed) {
    std::ranges::transform(hosts, std::back_inserter(parts), shown);
    return join(parts, ", ");
  }
  std::vector<double> values;
  std::ranges::transform(hosts, std::back_inserter(values), &pb::HostFigure::value);
  return fmt::format("from {} to {}, median {}", shown(hosts.front()), shown(hosts.back()),
                     format_figure(measurement, median(values)));
}

std::string endpoint_parts(const pb::Measurement& measurement) {
  std::vector<std::string> parts;
  for (const pb::EndpointFigure& endpoint : measurement.endpoints()) {
    parts.push_back(
        printable(endpoint.name()) + " " +
        (endpoint.requests() == 0
             ? "unused"
             : fmt::format("{} (median {})", format_figure(measurement, endpoint.value()),
                           format_ns(endpoint.latency_ns().p50()))));
  }
  return parts.size() > 1 ? join(parts, ", ") : "";
}

// A titled list of "label  text" lines; nothing if no row has any text.
std::string summary_section(const std::string& title, const std::vector<SummaryRow>& rows,
                            std::string (*text_of)(const pb::Measurement&)) {
  std::vector<std::pair<std::string, std::string>> lines;
  size_t width = 0;
  for (const auto& [label, measurement] : rows) {
    std::string text = text_of(*measurement);
    if (text.empty()) continue;
    width = std::max(width, display_width(label) + 2);
    lines.emplace_back(label, std::move(text));
  }
  std::string section;
  for (const auto& [label, text] : lines) {
    section += paragraph("  " + label + std::string(width - display_width(label), ' '), text,
                         std::min(width + 2, kDeepestIndent));
  }
  return lines.empty() ? "" : "\n" + title + "\n" + section;
}

// A sweep may have the same finding a thousand times: the first stands for the rest.
std::string findings_section(const std::vector<Measurements>& groups) {
  std::string text;
  for (const Measurements& group : groups) {
    const std::vector<std::string> varying = varying_params(group);
    std::map<std::string, std::vector<std::string>> lines;
    for (const pb::Measurement* measurement : group) {
      for (const pb::Finding& finding : measurement->findings()) {
        const std::string hosts = name_some({finding.hosts().begin(), finding.hosts().end()});
        lines[finding.code()].push_back(
            printable(fmt::format("{}: {}{}: {}", finding.code(), label_of(*measurement, varying),
                                  hosts.empty() ? "" : " on " + hosts, finding.message())));
      }
    }
    for (const auto& [code, same] : lines) {
      const size_t shown = group.size() > 2 ? 1 : same.size();
      for (size_t i = 0; i < shown; ++i) text += paragraph("  ! ", same[i], 4);
      if (same.size() > shown) {
        text += fmt::format("    and {} more like it\n", same.size() - shown);
      }
    }
  }
  return text.empty() ? "" : "\nFindings ('lockstep explain WORD' says more)\n" + text;
}

std::string notes_section(const pb::Result& result) {
  std::vector<std::string> notes(result.notes().begin(), result.notes().end());
  for (const pb::Measurement& measurement : result.results()) {
    for (const std::string& note : measurement.notes()) {
      const std::string line = measurement.test() + ": " + note;
      if (notes.size() < 40 && std::ranges::count(notes, line) == 0) notes.push_back(line);
    }
  }
  std::string text;
  for (const std::string& note : notes) text += paragraph("  ", printable(note), 4);
  return text.empty() ? "" : "\nNotes\n" + text;
}

std::string limits_section(const pb::Result& result) {
  std::map<const pb::Measurement*, std::string> labels;
  for (const Measurements& group : group_by_test_and_name(result)) {
    const std::vector<std::string> varying = varying_params(group);
    for (const pb::Measurement* figure : group) labels[figure] = label_of(*figure, varying);
  }
  std::string text;
  // These say nothing of their own figures, so those that are alike are said once.
  std::map<std::string, std::vector<std::string>> unknown;
  for (const pb::Measurement* figure : figures_with_limits(result)) {
    if (figure->limit().code() == "unknown" && figure->limit().trials().empty()) {
      unknown[limit_in_words(figure->limit())].push_back(labels.at(figure));
      continue;
    }
    text += paragraph("  " + labels.at(figure) + ": ", limit_in_words(figure->limit()), 4);
    if (const auto rows = trial_rows(*figure); !rows.empty())
      text += table_of_rows(rows).render("    ") + "    " + best_command_in_words(result, *figure) +
              "\n";
  }
  for (const auto& [words, names] : unknown)
    text += paragraph("  ", name_some(names) + ": " + words, 4);
  return text.empty() ? "" : "\n" + text;
}

std::string violations_section(const pb::Result& result) {
  std::string text;
  for (const std::string& line : violation_lines(result)) text += paragraph("  ! ", line, 4);
  return text.empty() ? "" : "\nViolations\n" + text;
}

// What the figures are worth.
std::string meaning_section(const pb::Result& result) {
  const std::string findings = findings_section(group_by_test_and_name(result));
  const std::string meaning =
      has_status(result, RunStatus::kOk)
          ? (findings.empty() && !has_violations(result) ? "No findings. " : "") +
                describe_proof(result)
          : fmt::format("This run is incomplete: its status is '{}'.", printable(result.status()));
  return (meaning.empty() ? "" : "\n" + paragraph("", meaning, 0)) + violations_section(result) +
         findings;
}

// One for each figure but those of sweeps, which go to `grids`.
std::vector<SummaryRow> rows_of(const pb::Result& result, std::string* grids) {
  std::vector<SummaryRow> rows;
  for (const Measurements& group : group_by_test_and_name(result)) {
    const std::vector<std::string> varying = varying_params(group);
    if (grids != nullptr && is_sweep(varying)) {
      const std::string name = format_param(*group[0], "name");
      *grids += "\n" + (name.empty() ? "" : name + ": ") + render_grid(group);
      continue;
    }
    for (const pb::Measurement* measurement : group)
      rows.push_back({label_of(*measurement, varying), measurement});
  }
  return rows;
}

}  // namespace

std::string format_headline(const pb::Measurement& measurement) {
  if (!measurement.has_value()) return measurement.lost_hosts().empty() ? "none" : "a host failed";
  return format_figure(measurement, measurement.value());
}

std::string render_summary(const pb::Result& result) {
  if (result.results().empty())
    return has_status(result, RunStatus::kInterrupted) ? notes_section(result) : "";
  std::string grids;
  const std::vector<SummaryRow> rows = rows_of(result, &grids);
  std::string text = rows.empty() ? grids.substr(1) : figures_table(rows) + grids;
  text += limits_section(result) + interference_section(result);
  for (const auto& [label, measurement] : rows) {
    if (!measurement->pairs().empty()) text += "\n" + label + "\n" + format_pairs(*measurement);
  }
  return text + meaning_section(result) + notes_section(result) +
         summary_section("Hosts", rows, host_range) +
         summary_section("Endpoints", rows, endpoint_parts) + render_devices(result) +
         setup_section(result, all_measurements(result));
}

std::string render_evidence(const pb::Result& result) {
  return summary_section("Evidence", rows_of(result, nullptr), describe_evidence);
}

std::string render_remarks(const pb::Result& result) {
  return meaning_section(result) + notes_section(result);
}

std::vector<std::string> error_lines(const pb::Result& result) {
  std::vector<std::string> messages;
  std::map<std::string, std::vector<std::string>> hosts;
  for (const pb::RunError& error : result.errors()) {
    if (!hosts.contains(error.message())) messages.push_back(error.message());
    std::vector<std::string>& names = hosts[error.message()];
    if (!error.host().empty()) names.push_back(error.host());
  }
  for (std::string& message : messages) {
    const std::string names = name_some(hosts[message]);
    message = printable(names.empty() ? message : fmt::format("{}: {}", names, message));
  }
  return messages;
}

std::string render_errors(const pb::Result& result) {
  std::string text;
  for (const std::string& line : error_lines(result)) text += "lockstep: " + line + "\n";
  return text;
}

}  // namespace lockstep
