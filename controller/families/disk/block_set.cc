#include "controller/families/disk/block_set.h"
#include <fmt/format.h>
#include "common/engines.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "controller/families/disk/worker_logs.h"
#include "controller/storage/neighbours.h"

namespace lockstep {
namespace {

// So that no flush counts as a read or a write. Returns whether there were any.
bool drop_flushes(GroupRecord& record) {
  bool any = false;
  for (HostRecord& host : record.hosts) {
    auto& lanes = *host.record.mutable_lanes();
    const auto flushes = std::find_if(lanes.begin(), lanes.end(), [](const pb::Lane& lane) {
      return lane.name() == lane_of(OperationKind::kFlush);
    });
    if (flushes == lanes.end()) continue;
    any = any || !flushes->latency().buckets().empty();
    lanes.erase(flushes);
  }
  if (any) record.series.erase(std::nullopt);
  return any;
}

void rest_on_part(pb::Measurement& figure, const pb::Measurement& part) {
  inherit_doubts(figure, part);
  if (part.has_source()) drop_neighbour_counters(figure);
}

double flushes_of(const pb::FileJob& job, const LaneTotals& writes) {
  const pb::FileJob::Durability& durability = job.durability();
  if (durability.sync_open() != pb::FileJob::NO_SYNC ||
      durability.msync() == pb::FileJob::SYNC_MSYNC)
    return writes.ops;
  if (durability.flush_every() > 0)
    return writes.ops / static_cast<double>(durability.flush_every());
  // Each pass over a file ends with one.
  return writes.bytes / static_cast<double>(job.files().size());
}

}  // namespace

bool has_buffered_writes(const pb::FileJob& job) {
  return job.source().access() != pb::FileJob::READ && !job.engine().direct() &&
         engine_abilities(job.engine().name()).moves_data &&
         !engine_abilities(job.engine().name()).is_stable &&
         job.durability().sync_open() == pb::FileJob::NO_SYNC &&
         job.durability().msync() != pb::FileJob::SYNC_MSYNC;
}

void leave_out_pauses(pb::FileJob& job, const Trial& trial) {
  if (trial.role == Role::kMeasured) return;
  if (trial.duration == 0ns || trial.ops_per_s == 0.0) job.clear_timing();
  if (trial.ops_per_s != 0.0) return;
  job.mutable_extras()->clear_think_ns();
  job.mutable_source()->clear_most_bytes();
  job.mutable_source()->clear_most_ops();
}

GroupRecord BlockSet::run_file_jobs(const Trial& trial, Group& group, FileJobs jobs) {
  if (jobs.empty()) return {};
  last_jobs = std::move(jobs);
  return run_jobs(trial, group, last_jobs, mean_block(last_jobs.begin()->second.source()));
}

SetFacts BlockSet::facts_of(const pb::FileJob& job) const {
  SetFacts facts = FileSet::facts();
  facts.operation_bytes = static_cast<double>(job.source().block());
  facts.given_bytes = asked_bytes(job, {settings(), setup().clients}) * facts.workers;
  facts.queues = engine_abilities(job.engine().name()).queues && !settings().meets("tests=copy");
  for (const std::string& name : tests()) {
    const DiskTest& test = disk_test(name);
    if (facts.cold_read.empty() && !test.writes() && !test.always_warm) facts.cold_read = name;
  }
  return facts;
}

void BlockSet::require_memory_for(const pb::FileJob& job) const {
  std::map<std::string, double> needed;
  for (const auto& [host, facts] : survey().facts) {
    const double on_machine = needed[session().welcome(host).machine_id()] +=
        worker_memory_bytes(job) * static_cast<double>(setup().clients[host].threads);
    const auto available = static_cast<double>(facts.available_memory_bytes());
    if (on_machine <= available) continue;
    throw bad_input(fmt::format("the buffers and queues need {} of memory, and {} is available; "
                                "lower --block, --depth or --threads",
                                format_bytes(on_machine), format_bytes(available)))
        .on_host(session().hosts()[host].name);
  }
}

FileWork BlockSet::work(const Trial& /*trial*/, const GroupRecord& record) const {
  using Job = pb::FileJob;
  const Job& job = last_jobs.begin()->second;
  const Job::Source& source = job.source();
  const bool mixed = source.access() == Job::MIXED;
  const LaneTotals reads =
      source.access() == Job::WRITE ? LaneTotals() : totals_of(record, mixed ? "read" : "");
  const LaneTotals writes =
      source.access() == Job::READ ? LaneTotals() : totals_of(record, mixed ? "write" : "");
  FileWork work{
      .read_bytes = reads.bytes, .written_bytes = writes.bytes, .flushes = flushes_of(job, writes)};
  if (source.pattern() != Job::SEQUENTIAL && source.pattern() != Job::BACKWARD) {
    work.scattered_reads = reads.ops * (1 - (source.sequential_percent() / 100.0));
    work.scattered_writes = writes.ops;
  }
  work.unique_share = (1 - (job.data().compressible_percent() / 100.0)) *
                      (1 - (job.data().duplicate_percent() / 100.0));
  work.direct = job.engine().direct();
  work.warm = !job.files().evict() && !work.direct;
  const EngineAbilities& engine = engine_abilities(job.engine().name());
  work.moves_data = engine.moves_data && !engine.only_space && reads.bytes + writes.bytes > 0;
  for (const HostRecord& host : record.hosts) {
    if (last_jobs.contains(host.host))
      work.working_set +=
          static_cast<double>(job.files().size()) * last_jobs.at(host.host).files().list_size();
  }
  if (has_buffered_writes(job)) {
    const uint64_t unflushed = job.durability().flush_every() * source.block();
    work.unflushed = !job.durability().flush();
    work.needs_whole_phase = true;
    work.follows_storage = (job.durability().write_behind() &&
                            survey().all_of(&pb::TargetFacts::pages_go_to_device)) ||
                           (unflushed > 0 && unflushed <= kWriteBehindBytes);
    work.buffered_per_worker = kWriteBehindBytes;
  }
  work.in_random_order = source.pattern() == Job::RANDOM;
  work.draws_places = work.in_random_order && (is_drawn(source) || source.has_walk());
  work.is_skewed = is_skewed(source.skew());
  // Unless each write's own flush is a part of it.
  work.latency_is_buffered = has_buffered_writes(job) &&
                             (job.durability().flush_every() != 1 || job.durability().flush_lane());
  work.offered_ops_per_s = offered_ops_per_s();
  work.mean_bytes = mean_block(source);
  work.sizes_vary = !source.sizes().empty();
  return work;
}

Figures BlockSet::figures(const Trial& /*trial*/, Judge& judge) {
  const pb::FileJob& job = last_jobs.begin()->second;
  const EngineAbilities& engine = engine_abilities(job.engine().name());
  const bool mixed = job.source().access() == pb::FileJob::MIXED;
  const std::optional<GroupRecord> whole =
      job.durability().flush_lane() ? std::optional(judge.record) : std::nullopt;
  const bool flushed = drop_flushes(judge.record);
  const auto figure_of = [&](const std::optional<std::string>& lane, const std::string& as_case) {
    pb::Measurement figure = judge.figure(lane, as_case);
    if (job.source().pattern() == pb::FileJob::RANDOM || is_drawn(job.source()))
      (*figure.mutable_method())["seed"] = std::to_string(job.source().seed());
    if (job.durability().write_behind()) (*figure.mutable_method())["write_behind"] = "yes";
    if (as_case == "total") return figure;
    add_worker_accounts(figure, judge.record, job, lane.value_or(""));
    if (!engine.moves_data)
      figure.add_notes("the null engine moves no data, so this is Lockstep's own speed");
    if (const auto seconds = counter_of(figure, "reading_back_s"); seconds && figure.has_value()) {
      figure.add_notes(
          fmt::format("each pass was read back before the next, which took {} of the time; drop "
                      "--verify for the rate of writes alone",
                      format_share(*seconds / workers_of(figure) / figure.window_s())));
    }
    if (engine.only_space)
      figure.add_notes("this engine takes or frees space, and moves none of the bytes counted");
    if (figure.bytes() == 0) return figure;
    using Counts = FileWork::Counts;
    judge.weigh_source(figure, !mixed           ? Counts::kAll
                               : lane == "read" ? Counts::kReads
                                                : Counts::kWrites);
    judge.weigh_rate(figure);
    return figure;
  };
  Figures figures;
  if (mixed) {
    figures = {figure_of("read", "read"), figure_of("write", "write"),
               figure_of(std::nullopt, "total")};
    rest_on_part(figures[2], figures[0]);
    rest_on_part(figures[2], figures[1]);
  } else {
    figures = {figure_of(flushed ? std::optional<std::string>("") : std::nullopt, "")};
  }
  if (!flushed || !whole) return figures;

  const std::string lane = lane_of(OperationKind::kFlush);
  judge.group.params.set("case", lane);
  judge.group.unit = Unit::kOpsPerSecond;
  pb::Measurement flushes = measure(judge.group, *whole, {.lane = lane});
  add_worker_accounts(flushes, *whole, job, lane);
  rest_on_part(flushes, figures[mixed ? 1 : 0]);
  figures.push_back(std::move(flushes));
  return figures;
}

}  // namespace lockstep
