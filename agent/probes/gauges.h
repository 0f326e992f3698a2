#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/probes/block_device.h"
#include "agent/probes/mounts.h"

namespace lockstep {

// How full things were during a phase, by name. The controller names a figure's limit from them.
using Signals = std::map<std::string, double>;
// Called when the clocks have stopped, with the time for which they ran.
using Reading = std::function<void(double seconds, Signals&)>;
// Called just before the start, so anything slow belongs in the function that makes the gauge.
using Gauge = std::function<Reading()>;
using Gauges = std::vector<Gauge>;

// Under a quota: cpu_quota (in CPUs) and cpu_throttled_share (of its periods).
Gauge cpu_quota_gauge();
// machine_cpu_share, and softirq_core_share for the busiest CPU that is half taken by the network.
Gauge machine_cpu_gauge();
// The busiest device's device_busy_share, device_queue, device_request_bytes and device_request_ns.
// Under a quota: io_quota_share, with io_quota_bytes_per_s or io_quota_ops_per_s.
Gauge device_gauge(const BlockDevices& devices);
// unwritten_bytes: what the whole machine has yet to write to its storage, at the end.
Gauge unwritten_gauge();
// For the interface, or with no name the busiest: link_share of link_bytes_per_s, and a cloud
// adapter's allowance_exceeded_per_s.
Gauge link_gauge(const std::string& interface);
// The signals of add_tcp_signals() for the connections to that server or, with no address, for
// those that clients have made to that port here.
Gauge tcp_gauge(const std::string& address, uint16_t port);
// rpc_in_flight, rpc_call_ns, rpc_queue_share, rpc_backlog, rpc_read_share, session_slots and
// readahead_bytes.
Gauge nfs_mount_gauge(const Mount& mount);
// nfsd_threads, and nfsd_busy_share: for how much of the time none of them was free.
Gauge nfsd_gauge();

// One connection's struct tcp_info, at the start and at the end.
struct TcpHistory {
  std::string before;
  std::string after;
};
// For those that carried the most: connections, round_trip_ns (the shortest), loaded_round_trip_ns,
// sending_share, receiver_limited_share, sender_limited_share, receive_window_share,
// receive_window_bytes and segment_bytes.
void add_tcp_signals(std::span<const TcpHistory> connections, double seconds, Signals& signals);

// What the adapter says that its link carries; 0 where it does not know.
uint32_t link_speed_mbit(const std::string& interface);

}  // namespace lockstep
