#include <fmt/format.h>
#include <sys/sysmacros.h>

#include "agent/probes/gauges.h"
#include "agent/probes/kernel_text.h"
#include "agent/probes/mountstats.h"
#include "common/units.h"

namespace lockstep {
namespace {

void add_call_signals(MountStats before, const MountStats& after, double seconds,
                      Signals& signals) {
  double calls = 0;
  double reads = 0;
  double round_trip_ms = 0;
  double queue_ms = 0;
  double execute_ms = 0;
  for (const auto& [name, now] : after.procedures) {
    const RpcTotals& then = before.procedures[name];
    calls += static_cast<double>(now.calls - then.calls);
    if (name == "READ" || name == "READ_PLUS") reads += static_cast<double>(now.calls - then.calls);
    round_trip_ms += static_cast<double>(now.round_trip_ms - then.round_trip_ms);
    queue_ms += static_cast<double>(now.queue_ms - then.queue_ms);
    execute_ms += static_cast<double>(now.execute_ms - then.execute_ms);
  }
  if (calls == 0 || round_trip_ms == 0) return;
  signals["rpc_in_flight"] = round_trip_ms / 1e3 / seconds;
  signals["rpc_call_ns"] = round_trip_ms * 1e6 / calls;
  signals["rpc_read_share"] = reads / calls;
  signals["rpc_queue_share"] = queue_ms / std::max(execute_ms, 1.0);
  signals["rpc_backlog"] = static_cast<double>(after.backlog - before.backlog) /
                           std::max(static_cast<double>(after.sends - before.sends), 1.0);
}

}  // namespace

Gauge nfs_mount_gauge(const Mount& mount) {
  Signals settings;
  for (const uint64_t kib : read_numbers(fmt::format("/sys/class/bdi/{}:{}/read_ahead_kb",
                                                     major(mount.device), minor(mount.device))))
    settings["readahead_bytes"] = static_cast<double>(kib * kKiB);
  if (const std::string version = mount.option("vers").value_or(""); version > "4.0") {
    for (const uint64_t slots : read_numbers("/sys/module/nfs/parameters/max_session_slots"))
      settings["session_slots"] = static_cast<double>(slots);
  }
  return [settings, point = mount.point]() -> Reading {
    return [settings, point, before = read_mountstats(point)](double seconds, Signals& signals) {
      signals.insert(settings.begin(), settings.end());
      if (const auto after = read_mountstats(point); before && after)
        add_call_signals(*before, *after, seconds, signals);
    };
  };
}

}  // namespace lockstep
