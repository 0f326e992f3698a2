#pragma once

#include <optional>
#include <string>

#include "controller/model/group.h"

namespace lockstep {

// One host's signals. See agent/probes/gauges.h for their names.
class HostSignals {
 public:
  explicit HostSignals(const pb::Record& record) : record_(&record) {}

  bool has(const char* name) const { return record_->signals().contains(name); }
  // 0 where it is absent.
  double operator[](const char* name) const { return has(name) ? record_->signals().at(name) : 0; }
  // How much of the time its workers were on a CPU, or waiting for one.
  double worker_cpu_share() const;

 private:
  const pb::Record* record_;
};

// What a rule may look at.
struct LimitCase {
  const pb::Measurement& figure;
  const pb::HostFigure& host;
  HostSignals own;
  // Of an observer, if there is one.
  std::optional<HostSignals> server;
  // Then the server's CPUs are the clients' too.
  bool server_is_a_client = false;
  // In a network test, on any host.
  double busiest_stream_share = 0;
  // On all hosts. A rule runs for each host, so it must not walk them all.
  double workers = 1;
};

struct NamedLimit {
  std::string code;
  std::string text;
  std::string remedy;
  // Of the rule that named it. An earlier rule rests on more direct evidence.
  size_t rank = 0;
};

// By the first rule that holds, or else "unknown". docs/limits.md gives the rules.
NamedLimit limit_in(const LimitCase& seen);
// Headers leave 94% of an Ethernet link for data, and a virtual link may not count them.
inline constexpr double kFullLink = 0.88;
// The share of the time that a CPU quota must hold a host back for a finding.
inline constexpr double kLeastThrottledShare = 0.1;
inline constexpr const char* kMoreReadAhead =
    "As root, try: echo 4096 > /sys/class/bdi/$(mountpoint -d MOUNT)/read_ahead_kb";
// Whether a disk that is the slowest part is also full, and not merely kept waiting.
bool offers_a_disk_enough(const pb::Measurement& figure);
// The flags that would give it more in flight: "--depth 32".
std::string flags_for_more_in_flight(const pb::Measurement& figure);

}  // namespace lockstep
