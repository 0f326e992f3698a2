#pragma once

#include <google/protobuf/struct.pb.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/any.h"
#include "common/clock.h"
#include "common/text.h"
#include "controller/model/clock_map.h"
#include "controller/model/unit.h"
#include "proto/record.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// A measurement's params.
class Params {
 public:
  Params& set(const std::string& name, double number) {
    values_[name].set_number_value(number);
    return *this;
  }
  Params& set(const std::string& name, uint64_t number) {
    return set(name, static_cast<double>(number));
  }
  Params& set(const std::string& name, const std::string& text) {
    values_[name].set_string_value(printable(text));
    return *this;
  }
  Params& set_flag(const std::string& name, bool on) {
    values_[name].set_bool_value(on);
    return *this;
  }
  // Empty where there is none.
  std::string text(const std::string& name) const {
    return values_.contains(name) ? values_.at(name).string_value() : "";
  }
  const std::map<std::string, google::protobuf::Value>& values() const { return values_; }

 private:
  std::map<std::string, google::protobuf::Value> values_;
};

// A job or a query for one host, which is known by its place in the run's list.
struct Assignment {
  size_t host = 0;
  Any request;
};

// From each host's own job or query.
template <typename Query>
std::vector<Assignment> assignments_of(const std::map<size_t, Query>& queries) {
  std::vector<Assignment> assignments;
  assignments.reserve(queries.size());
  for (const auto& [host, query] : queries) assignments.push_back({host, pack(query)});
  return assignments;
}

enum class Role : uint8_t {
  kMeasured,
  // A search steers by its figure, so it needs the same tests beside it as one that is measured.
  kProbe,
  kUnmeasured,
};

// How a host's paths are doing now.
struct LivePaths {
  double loss_share = 0;
  // Nothing while no probe is answered.
  std::optional<double> round_trip_ns;
};

// Workers with one job each host, measured together. A phase is one or more groups that start at
// one instant.
struct Group {
  // FAMILY.NAME.
  std::string test;
  Params params;
  // A rate of bytes counts bytes, a time takes the median latency, and any other counts operations.
  Unit unit = Unit::kBytesPerSecond;
  // At most one for each host.
  std::vector<Assignment> jobs;
  // 0 runs until the work is done.
  Nanos duration{0};
  bool stonewall = true;
  Role role = Role::kMeasured;
  // Shown in place of the test while a phase is not measured: "warm-up".
  std::string purpose;
  // Asked as each interval ends, with the series of all lanes so far. True stops the workers.
  std::function<bool(const pb::Series&)> stop_rule;
  // Told of each host's intervals as they arrive, lane by lane.
  std::function<void(size_t host, const pb::Interval&)> on_interval;
  // Its lanes are parts of one figure, such as a host's peers, and have no series of their own.
  bool sums_lanes = false;
  // Adds what the intervals showed to the figure of a phase that was cut short.
  std::function<void(pb::Measurement&)> on_unfinished;

  // At Ctrl-C its workers stop, and it has a record all the same.
  bool ends_at_interrupt = false;
  // By host, for the live view.
  std::function<std::map<size_t, LivePaths>()> live_paths;

  // For a step that steers its workers while they run. Both functions return notes to send.
  struct Steering {
    std::function<std::vector<Assignment>(size_t host, const Any& note)> on_note;
    // About ten times a second.
    std::function<std::vector<Assignment>()> on_tick;
    // For the live view.
    std::function<std::string()> status;
  };
  std::optional<Steering> steering;

  void leave_unmeasured(std::string why) {
    if (role == Role::kMeasured) role = Role::kUnmeasured;
    purpose = std::move(why);
  }
};

struct HostRecord {
  size_t host = 0;
  std::string name;
  std::string machine_id;
  ClockMap clock;
  pb::Record record;
};

// What the other groups of its phase do to the counters of a group that works on files.
struct Neighbours {
  bool share_counters = false;
  // One of those writes, at a cost in journals and flushes that only it knows.
  bool write = false;
  // One of those works on metadata, whose bytes nobody counts.
  bool uncounted = false;
  bool use_the_link = false;
  // The bytes of all groups that share a counter with it, over its own.
  double traffic_multiple = 1;
};

// What came back from a group.
struct GroupRecord {
  std::vector<HostRecord> hosts;
  // Not empty only with --keep-going.
  std::vector<std::string> lost_hosts;
  // By lane, and for all lanes as one under no name. Empty for a phase of under two intervals.
  std::map<std::optional<std::string>, pb::Series> series;
  // With other groups in the phase: when the first of those ended, from this group's start.
  std::optional<Nanos> neighbour_ended_after;
  // A test beside it was trying a load for its search.
  bool beside_a_trial = false;
  Neighbours neighbours;
};

}  // namespace lockstep
