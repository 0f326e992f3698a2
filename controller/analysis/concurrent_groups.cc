#include "controller/analysis/concurrent_groups.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include "common/units.h"
#include "controller/analysis/findings.h"

namespace lockstep {
namespace {

constexpr double kLeastOverlap = 0.9;

using MovedBytes = uint64_t (pb::Record::*)() const;
// A machine, a scope and a name.
using SharedCounter = std::tuple<std::string, std::string, std::string>;

struct WorkSpan {
  Instant start = Instant::max();
  Instant end = Instant::min();
};

std::optional<WorkSpan> work_span_of(const GroupRecord& record) {
  WorkSpan span;
  for (const HostRecord& host : record.hosts) {
    for (const pb::Lane& lane : host.record.lanes()) {
      for (const pb::Track& track : lane.tracks()) {
        span.start =
            std::min(span.start, host.clock.to_common(instant_from_ns(track.start_at_ns())));
        span.end = std::max(span.end, host.clock.to_common(instant_from_ns(track.end_at_ns())));
      }
    }
  }
  return span.start <= span.end ? std::optional(span) : std::nullopt;
}

// What the group moved through each counter that it sees.
std::map<SharedCounter, double> traffic_by_counter(const GroupRecord& record,
                                                   std::string_view suffix, MovedBytes moved) {
  double everywhere = 0;
  for (const HostRecord& host : record.hosts)
    everywhere += static_cast<double>((host.record.*moved)());
  std::map<SharedCounter, double> traffic;
  for (const HostRecord& host : record.hosts) {
    for (const pb::Counter& counter : host.record.counters()) {
      if (counter.scope().empty() || !counter.name().ends_with(suffix)) continue;
      double& through = traffic[{host.machine_id, counter.scope(), counter.name()}];
      // An observer has no workers, and sees what all of them did.
      through = host.record.lanes().empty() ? everywhere
                                            : through + static_cast<double>((host.record.*moved)());
    }
  }
  return traffic;
}

bool has_flag(const Group& group, const std::string& name) {
  const auto found = group.params.values().find(name);
  return found != group.params.values().end() && found->second.bool_value();
}

bool reads_from_memory(const Group& group) {
  return group.params.text("cache") == "warm" && !has_flag(group, "direct");
}

bool writes_to_memory(const Group& group) {
  return has_flag(group, "no_flush") && !has_flag(group, "direct");
}

// Reads, or writes.
struct Way {
  std::string_view suffix;
  MovedBytes moved;
  bool (*stays_in_memory)(const Group&);
};

// The bytes that all groups moved through one counter.
struct CounterUsers {
  double on_storage = 0;
  double on_memory = 0;

  // Groups that were told to stay in memory get only what the others leave over.
  double part_of(double counted, double bytes, bool in_memory) const {
    const double left_over =
        on_storage == 0 ? counted : std::clamp(counted - on_storage, 0.0, on_memory);
    if (bytes == 0) return on_storage + on_memory == 0 ? counted : 0;
    return in_memory ? left_over * bytes / on_memory : (counted - left_over) * bytes / on_storage;
  }
};

bool moved_bytes(const GroupRecord& record, MovedBytes moved) {
  return std::ranges::any_of(record.hosts,
                             [&](const HostRecord& host) { return (host.record.*moved)() > 0; });
}

bool moved_any_bytes(const GroupRecord& record) {
  return moved_bytes(record, &pb::Record::read_bytes) ||
         moved_bytes(record, &pb::Record::written_bytes);
}

void divide_counters(const std::vector<Group>& groups, std::vector<GroupRecord>& records,
                     const Way& way) {
  std::vector<std::map<SharedCounter, double>> own;
  std::map<SharedCounter, CounterUsers> all;
  for (size_t group = 0; group < records.size(); ++group) {
    own.push_back(traffic_by_counter(records[group], way.suffix, way.moved));
    const bool in_memory = way.stays_in_memory(groups[group]);
    for (const auto& [counter, bytes] : own.back()) {
      (in_memory ? all[counter].on_memory : all[counter].on_storage) += bytes;
    }
  }
  for (size_t group = 0; group < records.size(); ++group) {
    // Nothing says how much of a counter is owed to metadata.
    if (!moved_any_bytes(records[group])) continue;
    for (HostRecord& host : records[group].hosts) {
      for (pb::Counter& counter : *host.record.mutable_counters()) {
        const auto found = own[group].find({host.machine_id, counter.scope(), counter.name()});
        if (found == own[group].end()) continue;
        if (double& multiple = records[group].neighbours.traffic_multiple; found->second > 0)
          multiple = std::max(multiple, all[found->first].on_storage / found->second);
        counter.set_value(all[found->first].part_of(counter.value(), found->second,
                                                    way.stays_in_memory(groups[group])));
      }
    }
  }
}

// A device or a mount reads the same in every namespace of a machine, which a link does not.
// A host with no timed work takes its first reading before the ramp, which proves nothing.
bool can_be_spanned(const HostRecord& host, const pb::Counter& counter) {
  return !host.record.lanes().empty() &&
         (counter.scope().starts_with("device ") || counter.scope().starts_with("mount "));
}

// An agent that starts late misses what others of its machine did first, and they miss its end.
// The last to stop is therefore credited from the first reading that any of them took.
void span_late_starts(GroupRecord& record) {
  struct Readings {
    double first = 0;
    double last = 0;
  };
  std::map<SharedCounter, Readings> all;
  for (const HostRecord& host : record.hosts) {
    for (const pb::Counter& counter : host.record.counters()) {
      if (!can_be_spanned(host, counter)) continue;
      const SharedCounter key{host.machine_id, counter.scope(), counter.name()};
      Readings& readings = all.try_emplace(key, Readings{.first = counter.before()}).first->second;
      readings.first = std::min(readings.first, counter.before());
      readings.last = std::max(readings.last, counter.before() + counter.value());
    }
  }
  for (HostRecord& host : record.hosts) {
    for (pb::Counter& counter : *host.record.mutable_counters()) {
      if (!can_be_spanned(host, counter)) continue;
      const auto [first, last] = all.at({host.machine_id, counter.scope(), counter.name()});
      if (counter.before() + counter.value() == last) counter.set_value(last - first);
    }
  }
}

std::map<SharedCounter, double> file_counters_of(const GroupRecord& record) {
  return traffic_by_counter(record, "_read_bytes", &pb::Record::read_bytes);
}

void note_neighbour(GroupRecord& own, const Group& other_group, const GroupRecord& other) {
  const auto ours = file_counters_of(own);
  if (ours.empty()) return;
  own.neighbours.use_the_link |= other_group.test.starts_with("net.");
  const auto is_ours = [&](const auto& entry) { return ours.contains(entry.first); };
  if (std::ranges::none_of(file_counters_of(other), is_ours)) return;
  own.neighbours.share_counters = true;
  own.neighbours.uncounted |= !moved_any_bytes(other);
  own.neighbours.write |= moved_bytes(other, &pb::Record::written_bytes);
}

}  // namespace

void share_counters(const std::vector<Group>& groups, std::vector<GroupRecord>& records) {
  std::ranges::for_each(records, span_late_starts);
  if (records.size() < 2) return;
  divide_counters(groups, records, {"_read_bytes", &pb::Record::read_bytes, reads_from_memory});
  divide_counters(groups, records,
                  {"_written_bytes", &pb::Record::written_bytes, writes_to_memory});
  std::vector<std::optional<WorkSpan>> spans;
  std::ranges::transform(records, std::back_inserter(spans), work_span_of);
  for (size_t own = 0; own < records.size(); ++own) {
    for (size_t other = 0; other < records.size(); ++other) {
      if (other != own) note_neighbour(records[own], groups[other], records[other]);
      const auto& ours = spans[own];
      const auto& theirs = spans[other];
      if (other == own || !ours || !theirs) continue;
      std::optional<Nanos>& left = records[own].neighbour_ended_after;
      left = std::min(left.value_or(Nanos::max()), theirs->end - ours->start);
    }
  }
}

void judge_overlap(pb::Measurement& measurement, const Group& group, const GroupRecord& record,
                   double ends_s) {
  if (record.beside_a_trial && group.role != Role::kProbe) {
    measurement.add_notes(
        "the test beside it was still searching, so this is beside one of its trials, and not "
        "beside the load that it found");
  }
  if (!record.neighbour_ended_after) return;
  const double overlap_s = std::max(0.0, to_seconds(*record.neighbour_ended_after));
  if (overlap_s < kLeastOverlap * ends_s) {
    add_finding(measurement, "neighbour-ended", {{"beside_s", overlap_s}, {"window_s", ends_s}});
  } else if (ends_s < kLeastOverlap * to_seconds(group.duration) &&
             overlap_s <= ends_s / kLeastOverlap) {
    measurement.add_notes(fmt::format("it stopped after {}, with the first test beside it to end",
                                      format_ns(ends_s * 1e9)));
  }
}

}  // namespace lockstep
