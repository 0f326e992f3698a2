#include "agent/probes/mountstats.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "agent/probes/counter.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

std::string as_kernel_writes_path(const std::string& path) {
  std::string text;
  for (const char letter : path) {
    const bool escaped = std::string_view(" \t\n\\").find(letter) != std::string_view::npos;
    text += escaped ? fmt::format("\\{:03o}", static_cast<int>(letter)) : std::string(1, letter);
  }
  return text;
}

void read_mountstats_line(const std::string& line, MountStats& stats) {
  std::istringstream words(line);
  std::string key;
  words >> key;
  if (std::string transport; key == "xprt:") words >> transport;
  std::vector<uint64_t> numbers;
  for (uint64_t number = 0; words >> number;) numbers.push_back(number);
  if (numbers.size() < 8 || !key.ends_with(':')) return;
  key.pop_back();
  if (key == "bytes") {
    stats.asked_read_bytes = numbers[0] + numbers[2];
    stats.asked_written_bytes = numbers[1] + numbers[3];
    stats.server_read_bytes = numbers[4];
    stats.server_written_bytes = numbers[5];
  } else if (key == "xprt" && numbers.size() > 9) {
    stats.sends += numbers[5];
    stats.backlog += numbers[9];
  } else if (key != lower_case(key)) {
    stats.procedures[key] = {.calls = numbers[0],
                             .transmissions = numbers[1],
                             .timeouts = numbers[2],
                             .round_trip_ms = numbers[6],
                             .received_bytes = numbers[4],
                             .queue_ms = numbers[5],
                             .execute_ms = numbers[7]};
  }
}

}  // namespace

uint64_t MountStats::useful_calls() const {
  uint64_t calls = 0;
  for (const auto& [name, totals] : procedures) {
    if (name != "NULL" && name != "SEQUENCE" && name != "RENEW") calls += totals.calls;
  }
  return calls;
}

std::vector<pb::Counter> MountStats::as_counters(const std::string& scope) const {
  std::vector<pb::Counter> counters;
  const auto add = [&](const std::string& name, uint64_t value) {
    counters.push_back(make_counter(name, static_cast<double>(value), scope));
  };
  const auto add_calls = [&](const std::string& prefix, const RpcTotals& totals) {
    add(prefix + "_calls", totals.calls);
    add(prefix + "_rtt_total_ns", totals.round_trip_ms * 1'000'000);
  };
  RpcTotals all;
  std::map<std::string, RpcTotals> transfers;
  uint64_t resent = 0;
  uint64_t listed = 0;
  for (const auto& [name, totals] : procedures) {
    all.calls += totals.calls;
    all.timeouts += totals.timeouts;
    all.round_trip_ms += totals.round_trip_ms;
    resent += totals.transmissions - std::min(totals.calls, totals.transmissions);
    if (name.starts_with("READDIR")) listed += totals.received_bytes;
    // Newer clients read from an NFS 4.2 server with READ_PLUS.
    const std::string kind = name == "READ_PLUS" ? "read" : lower_case(name);
    if (kind == "read" || kind == "write" || kind == "commit") {
      transfers[kind].calls += totals.calls;
      transfers[kind].round_trip_ms += totals.round_trip_ms;
    }
  }
  for (const auto& [kind, totals] : transfers) add_calls("rpc_" + kind, totals);
  add_calls("rpc", all);
  add("rpc_retransmits", resent);
  add("rpc_timeouts", all.timeouts);
  add("server_read_bytes", server_read_bytes);
  add("server_written_bytes", server_written_bytes);
  add("server_listing_bytes", listed);
  add("mount_users_read_bytes", asked_read_bytes);
  add("mount_users_written_bytes", asked_written_bytes);
  return counters;
}

bool is_nfs(const Mount& mount) { return mount.type == "nfs" || mount.type == "nfs4"; }

std::optional<MountStats> parse_mountstats(std::string_view text, const std::string& point) {
  const std::string heading = " mounted on " + as_kernel_writes_path(point) + " with fstype nfs";
  // A later mount on the same point hides an earlier one.
  const size_t start = text.rfind(heading);
  if (start == std::string_view::npos) return std::nullopt;
  MountStats stats;
  for (const std::string& line :
       split(text.substr(start, text.find("\ndevice ", start) - start), '\n')) {
    read_mountstats_line(line, stats);
  }
  if (stats.procedures.empty()) return std::nullopt;
  return stats;
}

std::optional<MountStats> read_mountstats(const std::string& point) {
  return parse_mountstats(read_kernel_file("/proc/self/mountstats").value_or(""), point);
}

}  // namespace lockstep
