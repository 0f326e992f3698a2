#include "controller/storage/disk_findings.h"

#include <fmt/format.h>

#include "common/file_job.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/levels.h"
#include "controller/analysis/sources.h"
#include "controller/analysis/steady.h"
#include "controller/storage/source.h"

namespace lockstep {
namespace {

struct Tally {
  double ops = 0;
  double bytes = 0;
};

Tally tally_of(const GroupRecord& record, const std::string& lane_name) {
  Tally tally;
  for (const HostRecord& host : record.hosts) {
    for (const pb::Lane& lane : host.record.lanes()) {
      if (lane.name() != lane_name) continue;
      for (const pb::Track& track : lane.tracks()) {
        if (track.log_ops().empty() || track.log_bytes().empty()) continue;
        tally.ops += static_cast<double>(*track.log_ops().rbegin());
        tally.bytes += static_cast<double>(*track.log_bytes().rbegin());
      }
    }
  }
  return tally;
}

FileWork work_of(const GroupRecord& record, const pb::FileJob& job) {
  using Job = pb::FileJob;
  const Job::Access access = job.source().access();
  const bool mixed = access == Job::MIXED;
  const Tally reads = access == Job::WRITE ? Tally() : tally_of(record, mixed ? "read" : "");
  const Tally writes = access == Job::READ ? Tally() : tally_of(record, mixed ? "write" : "");
  FileWork work{.read_bytes = reads.bytes, .written_bytes = writes.bytes};
  const Job::Pattern pattern = job.source().pattern();
  if (pattern != Job::SEQUENTIAL && pattern != Job::BACKWARD) {
    const double share = 1 - (job.source().sequential_percent() / 100.0);
    work.scattered_reads = reads.ops * share;
    work.scattered_writes = writes.ops;
  }
  const Job::Durability& durability = job.durability();
  if (durability.sync_open() != Job::NO_SYNC || durability.msync() == Job::SYNC_MSYNC) {
    work.flushes = writes.ops;
  } else if (durability.flush_every() > 0) {
    work.flushes = writes.ops / static_cast<double>(durability.flush_every());
  } else if (job.files().size() > 0) {
    // Each pass over a file ends with one.
    work.flushes = writes.bytes / static_cast<double>(job.files().size());
  }
  work.unique_share = (1 - (job.data().compressible_percent() / 100.0)) *
                      (1 - (job.data().duplicate_percent() / 100.0));
  work.warm = !job.files().evict() && !job.engine().direct();
  work.direct = job.engine().direct();
  work.unflushed = has_buffered_writes(job) && !durability.flush();
  return work;
}

void judge_over_time(pb::Measurement& measurement, const pb::FileJob& job, const Inquiry& inquiry) {
  if (measurement.source() == name_of(Source::kMemory)) return;
  const double buffered = has_buffered_writes(job)
                              ? static_cast<double>(kWriteBehindBytes) * workers_of(measurement)
                              : 0;
  if (inquiry.became_steady == false) add_never_steady(measurement);
  if (!keeps_the_storages_pace(job)) return;
  if (inquiry.became_steady) {
    find_levels(measurement, buffered);
  } else {
    find_unsteady(measurement, buffered);
  }
}

}  // namespace

bool has_buffered_writes(const pb::FileJob& job) {
  return job.source().access() != pb::FileJob::READ && !job.engine().direct() &&
         engine_abilities(job.engine().name()).moves_data &&
         job.durability().sync_open() == pb::FileJob::NO_SYNC &&
         job.durability().msync() != pb::FileJob::SYNC_MSYNC;
}

bool keeps_the_storages_pace(const pb::FileJob& job) {
  return !has_buffered_writes(job) || job.durability().write_behind() ||
         (job.durability().flush_every() > 0 &&
          job.durability().flush_every() * job.source().block() <= kWriteBehindBytes);
}

void judge_disk(pb::Measurement& measurement, const GroupRecord& record, const pb::FileJob& job,
                const TargetSurvey& targets, const std::optional<std::string>& lane,
                const Inquiry& inquiry) {
  if (!engine_abilities(job.engine().name()).moves_data) {
    measurement.add_notes("the null engine moves no data, so this is Lockstep's own speed");
    return;
  }
  if (engine_abilities(job.engine().name()).only_space) {
    measurement.add_notes("this engine takes or frees space, and moves none of the bytes counted");
    return;
  }
  if (measurement.bytes() == 0) return;
  FileWork work = work_of(record, job);
  if (lane) work.counts = lane == "read" ? FileWork::Counts::kReads : FileWork::Counts::kWrites;
  work.server_warm = param_text(measurement, "cache") == "server";
  work.second_look = inquiry.second_look;
  judge_source(measurement, record, work, targets);
  judge_over_time(measurement, job, inquiry);
  find_short_run(measurement);
  if (!has_buffered_writes(job)) find_straggler(measurement);
  if (measurement.has_offered()) {
    find_rate_missed(measurement);
  } else if (!has_finding(measurement, "cached") && !has_finding(measurement, "unflushed")) {
    find_cpu_bound(measurement, record);
  }
}

}  // namespace lockstep
