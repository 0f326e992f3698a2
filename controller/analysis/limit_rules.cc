#include "controller/analysis/limit_rules.h"

#include <fmt/format.h>
#include <cmath>

#include "common/target.h"
#include "common/units.h"
#include "controller/analysis/figure_facts.h"

namespace lockstep {
namespace {

using Named = std::optional<NamedLimit>;

// A counter at this share of its ceiling is at it.
constexpr double kFull = 0.9;
// Well over its ceiling, the ceiling is false, or others used the same device.
constexpr double kBeyondLink = 1.1;
constexpr double kFullQuota = 0.85;
constexpr double kBeyondQuota = 1.5;
// A part that takes this share of each request's time sets the rate.
constexpr double kMostOfTheTime = 0.7;
constexpr double kHalfOfTheTime = 0.5;
// A device counts as busy with one request, though flash could serve dozens. It is taken to be
// full if its requests are this large, this slow or this many.
constexpr double kLargeRequestBytes = 200.0 * kKiB;
constexpr double kSlowRequestNs = 2e6;
constexpr double kLongQueue = 7;
// Distributions start at least eight.
constexpr double kFewServerThreads = 4;
// A few packets go over an allowance in any burst.
constexpr double kManyOverAllowancePerSecond = 100;
// Round trips that are this much over twice the shortest have waited in a queue.
constexpr double kQueueSlackNs = 200e3;

double param_number(const pb::Measurement& figure, const char* name, double fallback = 0) {
  const auto found = figure.params().find(name);
  if (found == figure.params().end()) return fallback;
  return found->second.has_bool_value() ? static_cast<double>(found->second.bool_value())
                                        : found->second.number_value();
}

bool is_network_test(const LimitCase& seen) { return seen.own.has("stream_cpu_share"); }

std::string requests_in_words(double count, const pb::Measurement& figure) {
  std::string requests = counted(std::max<size_t>(std::lround(count), 1), "request");
  if (figure.unit() != "B/s" || figure.ops() == 0) return requests;
  return requests + " of " + format_bytes(figure.bytes() / figure.ops());
}

Named by_cpu_quota(const LimitCase& seen) {
  if (seen.own["cpu_throttled_share"] < kHalfOfTheTime) return {};
  return {{"cpu-quota",
           fmt::format("the agent's cgroup allows {:.3g} CPUs, and stopped it in {} of its periods",
                       seen.own["cpu_quota"], format_share(seen.own["cpu_throttled_share"])),
           "Raise the quota, or a pod's limits.cpu."}};
}

Named by_pauses(const LimitCase& seen) {
  const double think_s =
      param_number(seen.figure, "think_s") / param_number(seen.figure, "think_every", 1);
  const double share = think_s * seen.figure.ops_per_s() / seen.workers;
  if (share < kHalfOfTheTime) return {};
  return {{"offered",
           fmt::format("the workers rested for {} of the time", format_share(std::min(share, 1.0))),
           "Drop --think to find the most."}};
}

Named by_io_quota(const LimitCase& seen) {
  const double share = seen.own["io_quota_share"];
  if (share < kFullQuota || share > kBeyondQuota) return {};
  const double bytes = seen.own["io_quota_bytes_per_s"];
  return {{"io-quota",
           fmt::format("the agent's cgroup allows {} on this device, and {} of that was used",
                       bytes > 0 ? format_value(bytes, "B/s")
                                 : format_value(seen.own["io_quota_ops_per_s"], "op/s"),
                       format_share(share)),
           "Raise io.max, or the blkio throttle."}};
}

Named by_link_of(const HostSignals& end, const char* whose, const char* remedy) {
  if (end["allowance_exceeded_per_s"] >= kManyOverAllowancePerSecond) {
    return {{"network",
             fmt::format("{} adapter held back {} packets a second for want of an allowance", whose,
                         format_count(end["allowance_exceeded_per_s"])),
             "Use a larger type of instance."}};
  }
  if (end["link_share"] < kFullLink || end["link_share"] > kBeyondLink) return {};
  return {{"network",
           fmt::format("{} link of {} was {} full", whose, format_bit_rate(end["link_bytes_per_s"]),
                       format_share(std::min(end["link_share"], 1.0))),
           remedy}};
}

Named by_server_link(const LimitCase& seen) {
  if (!seen.server) return {};
  return by_link_of(*seen.server, "the server's",
                    "Give the server a faster link, or more of them.");
}

Named by_own_link(const LimitCase& seen) {
  return is_network_test(seen)
             ? by_link_of(seen.own, "the host's", "Only a faster link would give more.")
             : by_link_of(seen.own, "the client's", "Add clients, or give them faster links.");
}

Named by_own_cpu(const LimitCase& seen) {
  if (seen.own["softirq_core_share"] >= kFull && seen.own["machine_cpu_share"] < kMostOfTheTime) {
    return {{"client-cpu",
             fmt::format("one core was {} busy, mostly with the network's interrupts",
                         format_share(seen.own["softirq_core_share"])),
             is_network_test(seen) ? "Try --streams 8."
                                   : "Spread the load with nconnect or more --threads."}};
  }
  if (is_network_test(seen)) {
    if (seen.own["stream_cpu_share"] < kFull) return {};
    return {{"client-cpu", "a stream's sender or receiver had no CPU to spare",
             "Try --streams 8, or a larger MTU."}};
  }
  const bool spins = param_number(seen.figure, "polled") + param_number(seen.figure, "sq_poll") > 0;
  if (spins || seen.own.worker_cpu_share() < kFull) return {};
  return {{"client-cpu",
           fmt::format("the workers were on a CPU, or waiting for one, {} of the time",
                       format_share(std::min(seen.own.worker_cpu_share(), 1.0))),
           "Use more --threads if there are CPUs for them, or more hosts."}};
}

bool is_device_full(const HostSignals& end) {
  return end["device_busy_share"] >= kFull &&
         (end["device_request_bytes"] >= kLargeRequestBytes ||
          end["device_request_ns"] >= kSlowRequestNs || end["device_queue"] >= kLongQueue);
}

std::string device_in_words(const HostSignals& end) {
  return fmt::format("was busy {} of the time, with a queue of {:.1f} requests of {}",
                     format_share(end["device_busy_share"]), end["device_queue"],
                     format_bytes(end["device_request_bytes"]));
}

Named by_own_device(const LimitCase& seen) {
  if (is_device_full(seen.own))
    return {{"device", "it " + device_in_words(seen.own),
             "Only faster or more devices would give much more."}};
  const double busy = seen.own["device_busy_share"];
  if (busy == 0 || busy >= kFull || seen.host.workers_size() != 1 || seen.own["device_queue"] > 1 ||
      busy + seen.own.worker_cpu_share() < kFull)
    return {};
  return {{"concurrency",
           fmt::format(
               "the device and the one worker took turns, so the device was idle {} of the time",
               format_share(1 - busy)),
           fmt::format("Try {}.", flags_for_more_in_flight(seen.figure))}};
}

Named by_server(const LimitCase& seen) {
  if (!seen.server) return {};
  const HostSignals& server = *seen.server;
  const bool is_cpu_full = server["machine_cpu_share"] >= kFull;
  if (is_cpu_full && !seen.server_is_a_client) {
    return {{"server-cpu",
             fmt::format("its CPUs were {} busy", format_share(server["machine_cpu_share"])),
             "Use larger requests, or give the server more CPUs."}};
  }
  if (server["softirq_core_share"] >= kFull && !seen.server_is_a_client) {
    return {{"server-cpu",
             fmt::format("one core was {} busy, mostly with the network's interrupts",
                         format_share(server["softirq_core_share"])),
             "Spread the load over more connections, with nconnect."}};
  }
  // Many threads that all wait for a full disk are not too few.
  if (server["nfsd_busy_share"] >= kMostOfTheTime && !is_cpu_full &&
      (server["nfsd_threads"] <= kFewServerThreads || !is_device_full(server))) {
    return {{"server",
             fmt::format("with only {}, none was free for {} of the time",
                         counted(std::lround(server["nfsd_threads"]), "nfsd thread"),
                         format_share(server["nfsd_busy_share"])),
             fmt::format("On the server, try: rpc.nfsd {:.0f}",
                         std::max(32.0, 4 * server["nfsd_threads"]))}};
  }
  if (!is_device_full(server)) return {};
  return {{"server-disk", "the busiest " + device_in_words(server),
           "Only faster or more disks would give much more."}};
}

// On a path with a queue, a window that is full is only what keeps that queue from growing.
bool has_no_queue(const HostSignals& end) {
  return end["loaded_round_trip_ns"] <= (2 * end["round_trip_ns"]) + kQueueSlackNs;
}

Named by_tcp_window(const LimitCase& seen) {
  const HostSignals& own = seen.own;
  if (seen.busiest_stream_share >= kMostOfTheTime) return {};
  const std::string remedy =
      seen.figure.params().contains("buffer")
          ? "Try --buffer auto."
          : fmt::format(
                "Raise the last number of net.ipv4.tcp_rmem and tcp_wmem at both ends, or {}.",
                is_network_test(seen) ? "try --streams 8" : "use more connections");
  if (own["receive_window_share"] >= kMostOfTheTime) {
    return {
        {"window",
         fmt::format("a TCP window of {} is about all that can cross a {} path at once",
                     format_bytes(own["receive_window_bytes"]), format_ns(own["round_trip_ns"])),
         remedy}};
  }
  // A file server that is slow closes its window too.
  const double limited =
      own["sender_limited_share"] + (is_network_test(seen) ? own["receiver_limited_share"] : 0);
  if (limited < kHalfOfTheTime || !has_no_queue(own)) return {};
  return {{"window",
           fmt::format("on a {} path, the sender waited for room in a TCP buffer {} of the time",
                       format_ns(own["round_trip_ns"]), format_share(std::min(limited, 1.0))),
           remedy}};
}

Named by_congestion(const LimitCase& seen) {
  const HostSignals& own = seen.own;
  const double limited = own["sender_limited_share"] + own["receiver_limited_share"];
  if (!is_network_test(seen) || seen.busiest_stream_share >= kMostOfTheTime ||
      own["sending_share"] - limited < kMostOfTheTime)
    return {};
  return {{"network",
           fmt::format("the sender had CPU and buffer to spare, and waited for the network {} of "
                       "the time, with packets of {}",
                       format_share(std::min(own["sending_share"] - limited, 1.0)),
                       format_bytes(own["segment_bytes"])),
           "Look at the slowest link between the hosts, and at any loss."}};
}

// The kernel's client decides how much is in flight, whatever the workers ask.
Named by_mount_settings(const LimitCase& seen) {
  const HostSignals& own = seen.own;
  const std::string path = format_ns(own["round_trip_ns"]);
  const bool lacks_slots =
      own.has("session_slots") && own["rpc_in_flight"] >= kFull * own["session_slots"];
  if (lacks_slots || (own["rpc_backlog"] >= 1 && own["rpc_queue_share"] >= 0.3)) {
    return {{"concurrency",
             fmt::format("the client's slots let only {:.0f} calls at a time cross a {} path",
                         own["rpc_in_flight"], path),
             lacks_slots ? "Raise the nfs module's max_session_slots, and mount again."
                         : "Raise sunrpc.tcp_max_slot_table_entries, and mount again."}};
  }
  const bool reads_ahead =
      seen.figure.test() == "disk.read" && param_number(seen.figure, "direct") == 0;
  if (!reads_ahead || !own.has("readahead_bytes") || own["rpc_read_share"] < kFull) return {};
  return {{"window",
           fmt::format("a read-ahead of {} over a {} path gives {}",
                       format_bytes(own["readahead_bytes"]), path,
                       format_value(seen.host.value(), seen.figure.unit())),
           kMoreReadAhead}};
}

// Little's law: the rate is what is in flight, over the time that each takes.
Named by_round_trips(const LimitCase& seen) {
  const HostSignals& own = seen.own;
  if (is_network_test(seen) || !own.has("round_trip_ns")) return {};
  double ops = 0;
  double seconds = 0;
  for (const pb::WorkerFigure& worker : seen.host.workers()) {
    ops += worker.ops();
    seconds = std::max(seconds, worker.seconds());
  }
  const double waited_ns = ops * seen.host.latency_ns().mean();
  const bool is_mount = own.has("rpc_call_ns");
  if (!is_mount && (!own.has("awaited_calls") || waited_ns == 0)) return {};
  const double call_ns =
      is_mount ? own["rpc_call_ns"] : waited_ns / std::max(ops, own["awaited_calls"]);
  // With so few requests anywhere but on the path, nothing there can be full.
  const double path_share = own["round_trip_ns"] / call_ns;
  const double in_flight =
      std::max(1.0, seen.figure.ops_per_s() * seen.figure.latency_ns().mean() / 1e9);
  const bool leaves_all_idle = !is_mount && in_flight * (1 - path_share) <= kHalfOfTheTime;
  if (path_share < kMostOfTheTime && !leaves_all_idle) return {};
  if (Named setting = by_mount_settings(seen)) return setting;
  return {{"concurrency",
           fmt::format("{} in flight over a {} path gives {}",
                       requests_in_words(waited_ns / 1e9 / std::max(seconds, 1e-9), seen.figure),
                       format_ns(own["round_trip_ns"]),
                       format_value(seen.host.value(), seen.figure.unit())),
           fmt::format("Try {}.", flags_for_more_in_flight(seen.figure))}};
}

NamedLimit unknown_limit(const LimitCase& seen) {
  if (seen.own["device_busy_share"] >= kFull) {
    return {"unknown",
            "the device " + device_in_words(seen.own) + ", but it may serve more at once",
            "Run this test with --why to find out."};
  }
  const bool lacks_observer =
      !is_network_test(seen) && seen.own.has("round_trip_ns") && !seen.server;
  return {"unknown",
          lacks_observer ? "none of the client's CPUs or links was saturated"
                         : "no counter was at its ceiling",
          lacks_observer ? "Run this test with --why to find out, or --observe the server."
                         : "Run this test with --why to find out."};
}

}  // namespace

double HostSignals::worker_cpu_share() const {
  // A few milliseconds are mostly the cost of waking up.
  constexpr double kLeastTimedNs = 50e6;
  double busy_ns = 0;
  double timed_ns = 0;
  for (const pb::Lane& lane : record_->lanes()) {
    for (const pb::Track& track : lane.tracks()) {
      busy_ns += static_cast<double>(track.cpu_ns() + track.cpu_wait_ns());
      timed_ns += static_cast<double>(track.end_at_ns() - track.start_at_ns());
    }
  }
  return timed_ns > kLeastTimedNs ? busy_ns / timed_ns : 0;
}

NamedLimit limit_in(const LimitCase& seen) {
  constexpr std::array kRules = {by_cpu_quota,  by_pauses,     by_io_quota,   by_server_link,
                                 by_own_link,   by_own_cpu,    by_own_device, by_server,
                                 by_tcp_window, by_congestion, by_round_trips};
  size_t rank = 0;
  Named named;
  while (rank < kRules.size() && !(named = kRules.at(rank)(seen))) ++rank;
  if (!named) named = unknown_limit(seen);
  named->rank = rank;
  return std::move(*named);
}

bool offers_a_disk_enough(const pb::Measurement& figure) {
  return figure.bytes() >= kLargeRequestBytes * figure.ops() ||
         workers_of(figure) * param_number(figure, "depth", 1) >= kLongQueue;
}

std::string flags_for_more_in_flight(const pb::Measurement& figure) {
  const double depth = std::max(32.0, 4 * param_number(figure, "depth"));
  const std::string engine = param_text(figure, "engine");
  if (engine.empty())
    return fmt::format("--threads {:.0f}", 8 * param_number(figure, "threads", 1));
  const bool queues = std::ranges::count(target_kinds(), engine, &TargetKind::client) > 0 ||
                      param_number(figure, "depth") > 1;
  return fmt::format("{}--depth {:.0f}", queues ? "" : "--direct --engine libaio ", depth);
}

}  // namespace lockstep
