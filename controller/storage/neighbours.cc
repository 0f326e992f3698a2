#include "controller/storage/neighbours.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "controller/analysis/findings.h"
#include "controller/storage/observed_disks.h"

namespace lockstep {
namespace {

constexpr double kLeastOthersShare = 0.05;
// Less is a machine's own housekeeping.
constexpr double kLeastOthersBytes = 8.0 * kMiB;
// What our own work may cost beyond its bytes: headers, journals and copied tree nodes.
constexpr double kOverheadShare = 0.1;
constexpr double kCallBytes = 600;
constexpr double kScatteredWriteBytes = 16.0 * kKiB;
constexpr double kFlushBytes = 256.0 * kKiB;
// A server reads ahead, past where a worker stops and round a scattered read.
constexpr double kServerReadaheadBytes = 16.0 * kMiB;
constexpr double kScatteredReadaheadBytes = 128.0 * kKiB;

// The bytes through something that has other users.
struct Traffic {
  double ours = 0;
  double others = 0;

  // `all` is from every user, and the part of it up to `explained` may be ours.
  void add(std::optional<double> all, double own, double explained) {
    if (!all) return;
    ours += own;
    // Once the allowance is clearly passed, little of it can have been needed.
    if (*all > explained) others += std::min(*all - own, 2 * (*all - explained));
  }
  double share() const { return others < kLeastOthersBytes ? 0 : others / (ours + others); }
};

double most_stored(const pb::Measurement& measurement, const FileWork& work,
                   const Neighbours& neighbours) {
  if (work.written_bytes > 0 && neighbours.write) return HUGE_VAL;
  return (work.written_bytes * (1 + kOverheadShare)) +
         ((work.scattered_writes + work.changes) * kScatteredWriteBytes) +
         ((work.flushes + workers_of(measurement)) * kFlushBytes);
}

Traffic on_device(const pb::Measurement& m, const FileWork& work, const Neighbours& neighbours) {
  // The kernel charges this process for its readahead and its metadata too.
  const double read = counter_of(m, "device_read_bytes").value_or(0);
  Traffic traffic;
  traffic.add(counter_of(m, "disk_users_read_bytes"), read, read);
  // Reading a file may write its time of access.
  traffic.add(counter_of(m, "disk_users_written_bytes"), work.written_bytes,
              most_stored(m, work, neighbours) + (work.lookups * kPageBytes));
  return traffic;
}

Traffic on_mount(const pb::Measurement& m, const FileWork& work) {
  Traffic traffic;
  for (const auto& [way, own] :
       {std::pair{"read", work.read_bytes}, std::pair{"written", work.written_bytes}}) {
    const auto asked = counter_of(m, fmt::format("mount_users_{}_bytes", way));
    const auto sent = counter_of(m, fmt::format("server_{}_bytes", way));
    // What the cache answered for others, and our own readahead, are nobody's competition.
    if (asked && sent) traffic.add(std::min(*asked, *sent), own, own);
  }
  return traffic;
}

// Each direction of a link has its own capacity.
Traffic on_link(const pb::Measurement& m, const FileWork& work) {
  const double calls = std::max(m.ops(), counter_of(m, "rpc_calls").value_or(0));
  Traffic traffic;
  for (const auto& [way, asked] :
       {std::pair{"read", work.read_bytes}, std::pair{"written", work.written_bytes}}) {
    const double own = counter_of(m, fmt::format("server_{}_bytes", way)).value_or(0);
    if (asked == 0) continue;
    traffic.add(counter_of(m, fmt::format("link_users_{}_bytes", way)), own,
                (own * (1 + kOverheadShare)) + (calls * kCallBytes));
  }
  return traffic;
}

Traffic on_server(const pb::Measurement& m, const FileWork& work, const Neighbours& neighbours) {
  const double read = counter_of(m, "server_read_bytes").value_or(work.read_bytes);
  const double written = counter_of(m, "server_written_bytes").value_or(work.written_bytes);
  Traffic served;
  served.add(counter_of(m, "observed_nfsd_read_bytes"), read, read * (1 + kOverheadShare));
  served.add(counter_of(m, "observed_nfsd_written_bytes"), written, written * (1 + kOverheadShare));
  // All of a machine's disks count a mirrored byte twice.
  if (!counts_the_targets_disks(m)) return served;
  Traffic stored;
  stored.add(counter_of(m, "observed_disk_read_bytes"), read,
             (read * (1 + kOverheadShare)) + (workers_of(m) * kServerReadaheadBytes) +
                 ((work.scattered_reads + work.scattered_writes + work.lookups + work.changes) *
                  kScatteredReadaheadBytes));
  // A server commits each change by itself.
  stored.add(counter_of(m, "observed_disk_written_bytes"), written,
             most_stored(m, work, neighbours) +
                 ((work.changes + (work.direct ? m.ops() : 0)) * kFlushBytes));
  return stored.share() > served.share() ? stored : served;
}

template <typename Figure>
void drop_users_counters(Figure& figure) {
  auto& evidence = *figure.mutable_evidence();
  for (auto entry = evidence.begin(); entry != evidence.end();) {
    entry = entry->first.find("_users_") == std::string::npos ? std::next(entry)
                                                              : evidence.erase(entry);
  }
}

}  // namespace

void find_contended(pb::Measurement& measurement, const FileWork& work,
                    const Neighbours& neighbours) {
  // Metadata's own bytes cannot be told from those of the tests beside it, nor those from a
  // stranger's.
  const bool moves_bytes = work.read_bytes + work.written_bytes > 0;
  if (moves_bytes ? neighbours.uncounted : neighbours.share_counters) return;
  // Nor are the bytes that were read back counted.
  if (measurement.method().contains("read_back")) return;
  const std::vector<std::pair<const char*, Traffic>> places = {
      {"device", on_device(measurement, work, neighbours)},
      {"mount", on_mount(measurement, work)},
      {"link", neighbours.use_the_link ? Traffic() : on_link(measurement, work)},
      {"server", on_server(measurement, work, neighbours)}};
  const auto& [place, traffic] =
      *std::ranges::max_element(places, {}, [](const auto& entry) { return entry.second.share(); });
  if (traffic.share() < kLeastOthersShare) return;
  (*measurement.mutable_evidence())["other_traffic_share"] = traffic.share();
  add_finding(measurement,
              measurement.has_offered() ? Cause("other-traffic-paced") : Cause("other-traffic"),
              {{"others_share", traffic.share()},
               {"place", place},
               {"others_bytes", traffic.others},
               {"own_bytes", traffic.ours}});
}

void drop_neighbour_counters(pb::Measurement& measurement) {
  drop_users_counters(measurement);
  for (pb::HostFigure& host : *measurement.mutable_hosts()) drop_users_counters(host);
}

}  // namespace lockstep
