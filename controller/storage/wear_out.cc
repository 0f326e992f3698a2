#include "controller/storage/wear_out.h"

#include <algorithm>

#include "common/histogram.h"

namespace lockstep {
namespace {

template <typename Visit>
void visit_tracks(const GroupRecord& record, const Visit& visit) {
  for (const HostRecord& host : record.hosts) {
    for (const pb::Lane& lane : host.record.lanes()) {
      for (const pb::Track& track : lane.tracks()) visit(host, track);
    }
  }
}

Instant on_common_clock(const HostRecord& host, int64_t at_ns) {
  return host.clock.to_common(instant_from_ns(at_ns));
}

// `after` is from the first track's start to the second's.
void extend_track(pb::Track& track, const pb::Track& more, Nanos after) {
  if (track.log_ns().empty()) return;
  const uint64_t base_ns = std::max<uint64_t>(after.count(), *track.log_ns().rbegin());
  const uint64_t ops = *track.log_ops().rbegin();
  const uint64_t bytes = *track.log_bytes().rbegin();
  for (int i = -1; i < more.log_ns_size(); ++i) {
    track.add_log_ns(base_ns + (i < 0 ? 0 : more.log_ns(i)));
    track.add_log_ops(ops + (i < 0 ? 0 : more.log_ops(i)));
    track.add_log_bytes(bytes + (i < 0 ? 0 : more.log_bytes(i)));
  }
  track.set_end_at_ns(track.start_at_ns() + static_cast<int64_t>(base_ns) + more.end_at_ns() -
                      more.start_at_ns());
  track.set_cpu_ns(track.cpu_ns() + more.cpu_ns());
  track.set_cpu_wait_ns(track.cpu_wait_ns() + more.cpu_wait_ns());
}

// `gap` is the time between the phases, which is left out.
void extend_host(HostRecord& host, const HostRecord& more, Nanos gap) {
  pb::Record& record = host.record;
  for (int i = 0; i < std::min(record.lanes_size(), more.record.lanes_size()); ++i) {
    pb::Lane& lane = *record.mutable_lanes(i);
    Histogram latency;
    latency.merge(lane.latency());
    latency.merge(more.record.lanes(i).latency());
    *lane.mutable_latency() = latency.to_proto();
    for (const pb::Track& next : more.record.lanes(i).tracks()) {
      const auto track =
          std::ranges::find(*lane.mutable_tracks(), next.worker(), &pb::Track::worker);
      if (track == lane.mutable_tracks()->end()) continue;
      extend_track(*track, next,
                   on_common_clock(more, next.start_at_ns()) - gap -
                       on_common_clock(host, track->start_at_ns()));
    }
  }
  for (pb::Counter& counter : *record.mutable_counters()) {
    for (const pb::Counter& next : more.record.counters()) {
      if (next.name() != counter.name() || next.scope() != counter.scope()) continue;
      counter.set_value(counter.value() + next.value());
    }
  }
  record.set_longest_stall_ns(std::max(record.longest_stall_ns(), more.record.longest_stall_ns()));
  record.set_read_bytes(record.read_bytes() + more.record.read_bytes());
  record.set_written_bytes(record.written_bytes() + more.record.written_bytes());
  *record.mutable_detail() = more.record.detail();
}

}  // namespace

uint64_t most_operations(const GroupRecord& record) {
  uint64_t most = 0;
  visit_tracks(record, [&](const HostRecord&, const pb::Track& track) {
    if (!track.log_ops().empty()) most = std::max(most, *track.log_ops().rbegin());
  });
  return most;
}

GroupRecord join_phases(GroupRecord first, const GroupRecord& second) {
  Instant ended = Instant::min();
  Instant resumed = Instant::max();
  visit_tracks(first, [&](const HostRecord& host, const pb::Track& track) {
    ended = std::max(ended, on_common_clock(host, track.end_at_ns()));
  });
  visit_tracks(second, [&](const HostRecord& host, const pb::Track& track) {
    resumed = std::min(resumed, on_common_clock(host, track.start_at_ns()));
  });
  first.lost_hosts.insert(first.lost_hosts.end(), second.lost_hosts.begin(),
                          second.lost_hosts.end());
  if (ended == Instant::min() || resumed == Instant::max()) return first;
  std::map<size_t, const HostRecord*> later;
  for (const HostRecord& host : second.hosts) later[host.host] = &host;
  for (HostRecord& host : first.hosts) {
    if (later.contains(host.host)) extend_host(host, *later.at(host.host), resumed - ended);
  }
  return first;
}

}  // namespace lockstep
