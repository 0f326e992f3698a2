#include "controller/report/live_frame.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/report/params.h"

namespace lockstep {
namespace {

constexpr size_t kBarColumns = 20;
constexpr size_t kRateColumns = 14;
constexpr size_t kMostHostsShown = 3;
constexpr size_t kMostLoadsShown = 6;
constexpr size_t kMostPathsShown = 12;
constexpr double kSlowHostShare = 0.8;

std::string cut_to_columns(std::string text, size_t columns) {
  size_t seen = 0;
  const auto end = std::ranges::find_if(
      text, [&](char byte) { return (byte & 0xc0) != 0x80 && ++seen > columns; });
  text.erase(end, text.end());
  return text;
}

std::string activity_heading(const Activity& activity) {
  std::string text =
      activity.steps > 1 ? fmt::format("[{}/{}] ", activity.step + 1, activity.steps) : "";
  text += activity.label;
  return activity.stage.empty() ? text : text + "  " + activity.stage;
}

std::string rate_text(const Activity& activity, double rate) {
  return format_figure(activity.test, unit_symbol(activity.unit), rate);
}

// What the rate leaves out: "5.2k op/s  p99 1.3 ms".
std::string operations_text(const Activity::Load& load) {
  if (!load.latest) return "";
  std::vector<std::string> parts;
  if (load.unit == Unit::kBytesPerSecond)
    parts.push_back(format_value(load.latest->ops_per_s, "op/s"));
  if (load.latest->p99_ns > 0 && load.unit != Unit::kFlopsPerSecond)
    parts.push_back("p99 " + format_ns(load.latest->p99_ns));
  return join(parts, "  ");
}

std::vector<std::string> load_lines(const Activity& activity) {
  std::vector<std::string> lines;
  for (const Activity::Load& load : activity.loads) {
    if (!load.latest || activity.stage != "running" || lines.size() == kMostLoadsShown) continue;
    const double rate =
        load.unit == Unit::kBytesPerSecond ? load.latest->bytes_per_s : load.latest->ops_per_s;
    const std::string own =
        fmt::format("{}: {}  ", load.name, format_figure(load.test, unit_symbol(load.unit), rate));
    lines.emplace_back(trim((activity.loads.size() > 1 ? own : "") + operations_text(load)));
  }
  return lines;
}

std::string time_left_text(const Activity& activity) {
  return activity.time_left ? fmt::format("  {:.0f} s left", to_seconds(*activity.time_left)) : "";
}

std::string progress_bar(double progress, size_t columns) {
  std::string bar;
  for (size_t cell = 0; cell < columns; ++cell) {
    bar += static_cast<double>(cell) + 0.5 < progress * static_cast<double>(columns) ? "━" : "·";
  }
  return fmt::format("{} {:3.0f}%", bar, std::floor(progress * 100));
}

// From zero, so that a steady rate looks steady.
std::string sparkline(const std::deque<double>& rates, size_t columns) {
  constexpr std::array kLevels = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const double top = rates.empty() ? 0 : std::ranges::max(rates);
  std::string line;
  for (size_t index = rates.size() - std::min(rates.size(), columns); index < rates.size();
       ++index) {
    line += kLevels.at(top > 0 ? std::lround(rates[index] / top * (kLevels.size() - 1)) : 0);
  }
  return line;
}

// "a, b silent for 4 s", of the hosts for which that time is a second or more.
std::string troubled_hosts_text(const Activity& activity, Nanos Activity::Host::* time,
                                const char* trouble, Nanos least) {
  std::vector<std::string> names;
  Nanos longest{0};
  for (const Activity::Host& host : activity.hosts) {
    if (host.*time >= least) names.push_back(host.name);
    longest = std::max(longest, host.*time);
  }
  return names.empty()
             ? ""
             : fmt::format("{} {} for {:.0f} s", name_some(names), trouble, to_seconds(longest));
}

std::string stalled_hosts_text(const Activity& activity) {
  const std::string silent = troubled_hosts_text(activity, &Activity::Host::silent, "silent", 1s);
  // A busy disk often keeps an operation for a second or two.
  const std::string stalled =
      troubled_hosts_text(activity, &Activity::Host::stalled, "stalled in I/O", 3s);
  return silent + (silent.empty() || stalled.empty() ? "" : "; ") + stalled;
}

std::string slow_hosts_text(const Activity& activity) {
  std::vector<Activity::Host> hosts = activity.hosts;
  std::erase_if(hosts, [](const Activity::Host& host) { return !host.awaited; });
  if (hosts.empty() || activity.hosts.size() < 2) return "";
  std::vector<std::string> parts;
  if (!activity.rate) {
    if (hosts.size() == activity.hosts.size()) return "";
    std::ranges::transform(hosts, std::back_inserter(parts), &Activity::Host::name);
    return "waiting for " + name_some(parts);
  }
  std::ranges::stable_sort(hosts, {}, &Activity::Host::rate);
  std::vector<double> rates;
  std::ranges::transform(hosts, std::back_inserter(rates), &Activity::Host::rate);
  const double typical = activity.median_rate.value_or(median(rates));
  for (const Activity::Host& host : hosts) {
    if (parts.size() == kMostHostsShown ||
        (!parts.empty() && host.rate >= kSlowHostShare * typical)) {
      break;
    }
    parts.push_back(host.name + " " + rate_text(activity, host.rate));
  }
  return fmt::format("slowest: {}; median {}", join(parts, ", "), rate_text(activity, typical));
}

// Of a watch, the worst first: "a: 20% lost, 1.2 ms".
std::vector<std::string> path_texts(const Activity& activity, size_t most) {
  std::vector<const Activity::Host*> hosts;
  for (const Activity::Host& host : activity.hosts) {
    if (host.paths) hosts.push_back(&host);
  }
  const bool are_many = hosts.size() > most;
  std::ranges::stable_sort(hosts, {}, [&](const Activity::Host* host) {
    return std::pair(-host->paths->loss_share,
                     are_many ? -host->paths->round_trip_ns.value_or(0) : 0);
  });
  std::vector<std::string> texts;
  for (const Activity::Host* host : std::span(hosts).first(std::min(most, hosts.size()))) {
    const LivePaths& paths = *host->paths;
    texts.push_back(
        fmt::format("{}: {} lost{}", host->name, format_share(paths.loss_share),
                    paths.round_trip_ns ? ", round trip " + format_ns(*paths.round_trip_ns) : ""));
  }
  return texts;
}

}  // namespace

std::string plain_line(const Activity& activity) {
  std::string line = activity_heading(activity);
  if (activity.rate) line += "  " + rate_text(activity, *activity.rate);
  for (const std::string& load : load_lines(activity)) line += load.empty() ? "" : "  " + load;
  for (const std::string& worst : path_texts(activity, 1)) line += "  worst is " + worst;
  line += time_left_text(activity);
  const std::string stalled = stalled_hosts_text(activity);
  return printable(stalled.empty() ? line : line + "  " + stalled);
}

std::vector<std::string> frame_lines(const LiveFrame& frame, size_t columns, bool colour) {
  const Activity& activity = frame.activity;
  std::vector<std::string> lines;
  const auto add = [&](const std::string& text, std::string_view style) {
    const std::string line = cut_to_columns(printable(text), columns);
    if (line.empty()) return;
    lines.push_back(colour ? fmt::format("\033[{}m{}\033[0m", style, line) : line);
  };
  add(progress_bar(frame.progress, std::min(kBarColumns, columns / 5)) + "  " +
          activity_heading(activity) + time_left_text(activity),
      "1");
  if (activity.rate) {
    add(fmt::format("{:<{}}{}", rate_text(activity, *activity.rate), kRateColumns,
                    sparkline(frame.rates, columns - std::min(columns, kRateColumns))),
        "36");
  }
  for (const std::string& load : load_lines(activity)) add(load, "36");
  const std::vector<std::string> paths = path_texts(activity, kMostPathsShown);
  for (const std::string& text : paths) add(text, "2");
  const std::string stalled = stalled_hosts_text(activity);
  add(stalled.empty() && paths.empty() ? slow_hosts_text(activity) : stalled,
      stalled.empty() ? "2" : "31");
  return lines;
}

}  // namespace lockstep
