#include "controller/storage/server_cache.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/scratch_names.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/measure.h"

namespace lockstep {
namespace {

constexpr double kLeastShareFromDisks = 0.9;
constexpr double kLeastShareToDisks = 0.5;
// A small part, read over and over, also stays in the CPUs' caches, so it is somewhat faster than
// a large one from the server's memory. Without the touches to bear it out, less is forgiven.
constexpr double kCachedShareOfReread = 0.4;
constexpr double kCachedShareOfRereadAlone = 0.6;
// A first touch that is this much slower than the second went to a disk.
constexpr double kMissOverHit = 1.3;
constexpr double kLeastMissNs = 20e3;
// Where CPUs set the pace, 1 MiB takes as long as 5 to 20 small calls, however fast they are.
// Where it takes many more, the time goes on the wire.
constexpr double kWireBoundCalls = 35;
constexpr double kFullShareOfLink = 0.7;

bool touches_missed(const pb::PathFacts& path) {
  return path.first_touch_ns() >
         std::max(path.second_touch_ns() * kMissOverHit, path.second_touch_ns() + kLeastMissNs);
}

bool fills_a_slow_wire(double bytes_per_s, const pb::PathFacts& path) {
  const double large_read_ns = kMiB / path.bytes_per_s() * 1e9;
  return large_read_ns > kWireBoundCalls * path.second_touch_ns() &&
         bytes_per_s >= kFullShareOfLink * path.bytes_per_s();
}

double bytes_per_s_of(const pb::Measurement& measurement) {
  return measurement.ops_per_s() * measurement.bytes() / measurement.ops();
}

bool fills_the_clients_ports(const pb::Measurement& measurement, const GroupRecord& record,
                             const TargetSurvey& targets) {
  std::map<std::string, double> megabits_by_machine;
  for (const HostRecord& host : record.hosts) {
    if (!targets.facts.contains(host.host)) continue;
    const auto& settings = targets.facts.at(host.host).mount().settings();
    const auto speed = settings.find("nic.speed_mbit");
    if (speed == settings.end()) return false;
    megabits_by_machine[host.machine_id] = std::strtod(speed->second.c_str(), nullptr);
  }
  double capacity = 0;
  for (const auto& [machine, megabits] : megabits_by_machine) capacity += megabits * 1e6 / 8;
  // A virtual port states a speed that does not hold it back.
  const double rate = bytes_per_s_of(measurement);
  return rate >= kFullShareOfLink * capacity && rate <= capacity;
}

// An NFSv4 client that has been given a file's delegation opens it again without a call.
double calls_saved_by_reread(const pb::Measurement& figure, const pb::Measurement& reread) {
  const double first = counter_of(figure, "rpc_calls").value_or(0) / figure.ops();
  const double again = counter_of(reread, "rpc_calls").value_or(0) / reread.ops();
  return again > 0 ? std::clamp(first / again, 1.0, 3.0) : 1;
}

// The figure's speed over the re-read's. Paced reads, and reads among writes, show theirs only in
// their latency.
double share_of_reread(const pb::Measurement& figure, const pb::Measurement& reread,
                       const FileWork& work) {
  if (figure.has_offered() || work.written_bytes > 0) {
    const double by_latency = reread.latency_ns().mean() / figure.latency_ns().mean();
    // Training is paced close to the most that can be read, where queues lengthen its latency.
    if (!work.sets_own_pace) return by_latency;
    return std::max(by_latency, bytes_per_s_of(figure) / bytes_per_s_of(reread));
  }
  return bytes_per_s_of(figure) / bytes_per_s_of(reread);
}

void judge_by_second_look(pb::Measurement& measurement, const FileWork& work) {
  const Instant began = monotonic_now();
  const SecondLook look = work.second_look();
  auto& evidence = *measurement.mutable_evidence();
  evidence["second_look_s"] = to_seconds(monotonic_now() - began);
  if (look.path && look.path->first_touch_ns() > 0) {
    evidence["first_touch_ns"] = look.path->first_touch_ns();
    evidence["second_touch_ns"] = look.path->second_touch_ns();
  }
  if (look.path && fills_a_slow_wire(bytes_per_s_of(measurement), *look.path)) {
    measurement.add_notes("the link is the limit, so the server's cache and disks look alike");
    return;
  }
  if (!look.reread || !look.reread->has_value() || look.reread->bytes() == 0) return;
  const double again = bytes_per_s_of(*look.reread);
  evidence["reread_bytes_per_s"] = again;
  const bool touches_hit = look.path && look.path->first_touch_ns() > 0;
  const double share =
      share_of_reread(measurement, *look.reread, work) *
      (work.scattered_reads > 0 ? calls_saved_by_reread(measurement, *look.reread) : 1);
  // A few late wake-ups lower a figure, and leave its median latency alone.
  const bool as_quick =
      look.reread->latency_ns().p50() > kCachedShareOfRereadAlone * measurement.latency_ns().p50();
  if (share < (touches_hit || as_quick ? kCachedShareOfReread : kCachedShareOfRereadAlone)) return;
  add_finding(measurement, "reread-no-faster", {{"reread_bytes_per_s", again}});
}

}  // namespace

bool judge_server_reads(pb::Measurement& measurement, const GroupRecord& record,
                        const FileWork& work, const TargetSurvey& targets) {
  const auto supplied = counter_of(measurement, "observed_disk_read_bytes");
  const double needed =
      std::max(work.read_bytes, work.scattered_reads * kPageBytes) * work.unique_share;
  if (supplied && *supplied >= kLeastShareFromDisks * needed) return true;
  if (work.server_warm) {
    measurement.add_notes("--cache server warmed the server, so this is its cache's figure");
  } else if (supplied) {
    add_finding(
        measurement, "disks-read-little", {{"moved_bytes", *supplied}, {"needed_bytes", needed}},
        {}, counts_the_targets_disks(measurement) ? Remedy("read-once") : Remedy("observe-dir"));
  } else if (fills_the_clients_ports(measurement, record, targets)) {
    measurement.add_notes("the link is the limit, so the server's cache and disks look alike");
  } else if (work.second_look) {
    judge_by_second_look(measurement, work);
  }
  return false;
}

bool judge_server_writes(pb::Measurement& measurement, const FileWork& work) {
  const auto taken = counter_of(measurement, "observed_disk_written_bytes");
  if (!taken) return false;
  const double stored = work.written_bytes * work.unique_share;
  if (*taken < kLeastShareToDisks * stored && !work.server_warm) {
    add_finding(measurement, "disks-took-little",
                {{"counted_bytes", work.written_bytes}, {"moved_bytes", *taken}});
  }
  return *taken >= kLeastShareFromDisks * stored;
}

pb::ProbePath probe_with_a_new_file(const std::string& target, const std::string& scratch) {
  pb::ProbePath query;
  query.mutable_file()->set_target(target);
  query.mutable_file()->set_scratch(scratch);
  query.mutable_file()->set_name(std::string(kOwnPrefix) + "probe");
  query.set_size(kMiB);
  query.set_make(true);
  return query;
}

SecondLook look_again(Session& session, const pb::Measurement& figure, LookPlan plan) {
  const std::string purpose = "looking for the server's cache";
  SecondLook look;
  if (plan.sample && std::ranges::binary_search(session.live_hosts(), plan.sample->first)) {
    const auto& [host, query] = *plan.sample;
    for (const auto& [asked, answer] : session.ask(purpose, {host}, query)) {
      const auto facts = unpack<pb::PathFacts>(answer);
      if (facts.bytes_per_s() > 0) look.path = facts;
    }
  }
  if (look.path &&
      (touches_missed(*look.path) || fills_a_slow_wire(bytes_per_s_of(figure), *look.path))) {
    return look;
  }
  Group& phase = plan.reread;
  phase.leave_unmeasured(purpose);
  phase.stonewall = false;
  phase.duration = 0ns;
  if (plan.evict) plan.evict();
  session.run(phase);
  if (plan.evict) {
    plan.evict();
  } else {
    phase.duration = std::clamp<Nanos>(from_seconds(figure.window_s() / 100), 50ms, 500ms);
  }
  look.reread = measure(phase, session.run(phase));
  return look;
}

}  // namespace lockstep
