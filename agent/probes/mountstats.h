#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/probes/mounts.h"
#include "proto/record.pb.h"

namespace lockstep {

// One procedure's totals on one mount.
struct RpcTotals {
  uint64_t calls = 0;
  uint64_t transmissions = 0;
  uint64_t timeouts = 0;
  uint64_t round_trip_ms = 0;
  uint64_t received_bytes = 0;
  // Before it was sent, and in all.
  uint64_t queue_ms = 0;
  uint64_t execute_ms = 0;
};

// What the kernel's NFS client has done on a mount, for all of its users.
struct MountStats {
  uint64_t server_read_bytes = 0;
  uint64_t server_written_bytes = 0;
  // What programs asked of the mount, whether or not it crossed the wire.
  uint64_t asked_read_bytes = 0;
  uint64_t asked_written_bytes = 0;
  // Over its connections: the calls sent, and the sum of those waiting for a slot at each send.
  uint64_t sends = 0;
  uint64_t backlog = 0;
  // By name, such as "READ".
  std::map<std::string, RpcTotals> procedures;

  // Calls that the server has answered, leaving out those that only keep a lease alive.
  uint64_t useful_calls() const;
  std::vector<pb::Counter> as_counters(const std::string& scope) const;
};

bool is_nfs(const Mount& mount);

// The NFS mount at `point` in the text of /proc/self/mountstats, if there is one.
std::optional<MountStats> parse_mountstats(std::string_view text, const std::string& point);
// It never waits for the server.
std::optional<MountStats> read_mountstats(const std::string& point);

}  // namespace lockstep
