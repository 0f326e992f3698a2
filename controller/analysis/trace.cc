#include "controller/analysis/trace.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

const auto& log_of(const pb::Track& track, Trace::Counting counting) {
  return counting == Trace::Counting::kBytes ? track.log_bytes() : track.log_ops();
}

bool is_whole(const pb::Track& track) {
  return track.log_ns_size() > 0 && track.log_ns_size() == track.log_ops_size() &&
         track.log_ns_size() == track.log_bytes_size();
}

}  // namespace

double Trace::total(Counting counting) const {
  return static_cast<double>(*log_of(*track_, counting).rbegin());
}

Trace::Reading Trace::at(double instant_s, Counting counting) const {
  // The log is on the worker's clock, which may run a little fast or slow.
  const double pace = end_s_ > start_s_ ? seconds() / (end_s_ - start_s_) : 1;
  const double ns = (instant_s - start_s_) * pace * 1e9;
  if (ns <= 0) return {};
  const auto& times = track_->log_ns();
  const auto& counts = log_of(*track_, counting);
  const auto next =
      static_cast<int>(std::ranges::upper_bound(times, static_cast<uint64_t>(ns)) - times.begin());
  if (next == times.size()) return {total(counting), total(counting), total(counting)};
  const double from_ns = next == 0 ? 0 : static_cast<double>(times[next - 1]);
  const double least = next == 0 ? 0 : static_cast<double>(counts[next - 1]);
  const auto most = static_cast<double>(counts[next]);
  const double along = (ns - from_ns) / (static_cast<double>(times[next]) - from_ns);
  return {.least = least, .estimate = std::lerp(least, most, along), .most = most};
}

std::vector<Trace> traces_of(const GroupRecord& record, const std::optional<std::string>& lane) {
  const auto each_track = [&](const auto& visit) {
    for (size_t position = 0; position < record.hosts.size(); ++position) {
      const HostRecord& host = record.hosts[position];
      for (const pb::Lane& candidate : host.record.lanes()) {
        if (lane && candidate.name() != *lane) continue;
        for (const pb::Track& track : candidate.tracks()) {
          if (!is_whole(track)) continue;
          visit(track, position, host.clock.to_common(instant_from_ns(track.start_at_ns())));
        }
      }
    }
  };
  Instant first = Instant::max();
  each_track([&](const pb::Track&, size_t, Instant start) { first = std::min(first, start); });
  std::vector<Trace> traces;
  each_track([&](const pb::Track& track, size_t position, Instant start) {
    const Instant end = record.hosts[position].clock.to_common(instant_from_ns(track.end_at_ns()));
    traces.emplace_back(track, position, to_seconds(start - first), to_seconds(end - first));
  });
  return traces;
}

}  // namespace lockstep
