#include "controller/fleet/host_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "common/error.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/text.h"
#include "controller/fleet/host_collector.h"
#include "controller/fleet/host_groups.h"
#include "controller/fleet/host_line.h"
#include "controller/fleet/host_pattern.h"
#include "controller/fleet/node_set.h"
#include "controller/model/nearest.h"

namespace lockstep {
namespace {

constexpr uint16_t kLeastCertainPort = 1024;

// MPI, PBS and IOzone files name a host once for each of its workers.
void merge_repeated_host(HostSpec& first, const HostSpec& again) {
  const auto settings = [](const HostSpec& host) {
    return std::tie(host.directory, host.data_address, host.labels, host.login, host.agent_program);
  };
  if (settings(first) != settings(again)) {
    throw bad_input(
        fmt::format("{} is listed again with other settings; keep one line for it", again.name));
  }
  first.threads = first.threads.value_or(1) + again.threads.value_or(1);
  if (first.threads > kMaxThreads) {
    throw bad_input(
        fmt::format("{} has more than {} workers in all; list fewer", again.name, kMaxThreads));
  }
}

// MPICH writes a host's workers where we write its port.
void take_low_port_as_count(HostSpec& host, HostText& file) {
  const uint16_t number = host.address.port.value_or(kLeastCertainPort);
  if (number >= kLeastCertainPort || host.threads) return;
  const std::string name = host.name.substr(0, host.name.rfind(':'));
  file.note_once("count", [&] {
    return fmt::format("{} is read as {} on {}, as MPICH means it", host.name,
                       counted(number, "worker"), name);
  });
  host.name = name;
  host.threads = number;
  host.address.port.reset();
}

// What a label may have been meant to set, from another tool's word for it or a slip of the hand.
std::optional<std::string> setting_meant_by_label(const std::string& key) {
  static const std::map<std::string, std::string> kWords = {
      {"workers", "threads=N"}, {"numjobs", "threads=N"}, {"np", "threads=N"},
      {"cpu", "threads=N"},     {"count", "threads=N"},   {"path", "dir=PATH"},
      {"target", "dir=PATH"},   {"workdir", "dir=PATH"},  {"dirs", "dir=PATH"},
      {"port", "HOST:PORT"},    {"user", "USER@HOST"}};
  if (kWords.contains(key)) return kWords.at(key);
  // Any short word is near another.
  const auto near = key.size() < 6 ? std::nullopt : nearest(key, {"threads", "directory"});
  if (!near) return std::nullopt;
  return near == "threads" ? "threads=N" : "dir=PATH";
}

void point_out_doubtful_labels(const HostSpec& settings, HostText& file) {
  for (const auto& label : settings.labels) {
    const auto meant = setting_meant_by_label(label.first);
    if (!meant) continue;
    file.note_once("label for " + *meant, [&] {
      return fmt::format("{}= is read as a label, which sets nothing; you may have meant {}",
                         label.first, *meant);
    });
  }
}

// Notices a table that has no header, whose racks or roles would pass for more hosts.
class ColumnWatch {
 public:
  void see(const HostLine& line) {
    if (line.mentions.empty()) return;
    ++rows_;
    is_table_ = is_table_ && line.mentions.size() > 1 && !line.mentions[0].workers;
    if (!is_table_) return;
    for (size_t column = 0; column < 2; ++column) {
      std::string name = lower_case(line.mentions[column].pattern);
      names_.at(column).insert(name);
      std::erase_if(name, [](unsigned char c) { return std::isalpha(c) == 0; });
      stems_.at(column).insert(name);
    }
    second_ = line.mentions[1].pattern;
  }

  void refuse_table(const std::string& origin) const {
    if (!is_table_ || rows_ < 2 || names_[0].size() < rows_) return;
    const auto is_a_hosts = [&](const std::string& stem) { return stems_[0].contains(stem); };
    if (std::ranges::any_of(stems_[1], is_a_hosts)) return;
    if (stems_[0].size() == rows_ && names_[1].size() == rows_ && stems_[1].size() == rows_) return;
    throw bad_input(fmt::format(
        "{} looks like a table, whose second column ('{}') may not be hosts; put a header such as "
        "'hostname,rack' above it, or give each host its own line",
        origin, printable(second_.substr(0, 60))));
  }

 private:
  size_t rows_ = 0;
  bool is_table_ = true;
  std::array<std::set<std::string>, 2> names_;
  // The names' letters alone.
  std::array<std::set<std::string>, 2> stems_;
  std::string second_;
};

std::vector<HostSpec> read_host_lines(HostText& file) {
  HostCollector hosts;
  ColumnWatch columns;
  file.for_each_line([&](std::string_view text) {
    const HostLine line = parse_host_line(text);
    columns.see(line);
    for (const HostMention& mention : line.mentions) hosts.reserve(mention.pattern, line.settings);
    point_out_doubtful_labels(line.settings, file);
  });
  columns.refuse_table(file.origin());
  file.for_each_line([&](std::string_view text) {
    const HostLine line = parse_host_line(text);
    for (const auto& [pattern, workers] : line.mentions) {
      for (const std::string& name : names_of_pattern(pattern)) {
        HostSpec host = host_named(name, line.settings);
        if (!host.threads) host.threads = workers;
        take_low_port_as_count(host, file);
        if (HostSpec* first = hosts.add(host)) merge_repeated_host(*first, host);
      }
    }
  });
  return hosts.take(file.origin());
}

std::vector<HostSpec> read_hosts_of_any_form(HostText& file, const HostFileUse& use) {
  if (auto grouped = read_grouped_hosts(file, use.groups, use.labels)) return std::move(*grouped);
  if (!use.groups.empty()) {
    throw bad_input(file.origin() + " has no groups; give only one of --hosts and --hostfile");
  }
  return read_host_lines(file);
}

}  // namespace

std::vector<HostSpec> parse_host_list(std::string_view text) {
  const std::vector<std::string> patterns = split_host_patterns(text);
  const auto is_group = [](const std::string& pattern) { return pattern.starts_with('@'); };
  HostCollector hosts;
  // Groups overlap, and ClusterShell's operators work on the whole list.
  if (std::ranges::any_of(patterns, is_group) || text.find("!@") != std::string_view::npos) {
    for (const std::string& name : expand_node_set(join(patterns, ","))) {
      hosts.add(host_named(name, {}));
    }
    return hosts.take("the host list");
  }
  for (const std::string& pattern : patterns) hosts.reserve(pattern);
  for (const std::string& pattern : patterns) {
    for (const std::string& name : names_of_pattern(pattern)) {
      if (hosts.add(host_named(name, {})) != nullptr) {
        throw bad_input(fmt::format(
            "{} is listed twice; name each host once, and use --threads for more workers", name));
      }
    }
  }
  return hosts.take("the host list");
}

HostFile parse_host_file(std::string_view text, std::string_view origin, const HostFileUse& use) {
  HostText file(text, origin);
  std::vector<HostSpec> hosts = read_hosts_of_any_form(file, use);
  if (const std::vector<Address> doubtful = file.doubtful_ports(); !doubtful.empty()) {
    file.settle_ports(use.find_agents ? use.find_agents(doubtful) : std::vector<Address>());
    hosts = read_hosts_of_any_form(file, use);
  }
  return {std::move(hosts), file.notes()};
}

HostFile read_host_file(const std::string& path, const HostFileUse& use) {
  return parse_host_file(read_file(path, 16 * kMiB), printable(path), use);
}

}  // namespace lockstep
