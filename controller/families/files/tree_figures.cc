#include <fmt/format.h>
#include "common/operation_kind.h"
#include "common/repeated_field.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/sources.h"
#include "controller/families/files/tree_set.h"
#include "controller/search/accelerators.h"
#include "controller/storage/neighbours.h"

namespace lockstep {
namespace {

// With fewer, where the clock stops within a step matters too much.
constexpr double kFewestTrainingSteps = 10;

// Adds a lane's operations to the work, as operations of that kind.
void add_tree_work(FileWork& work, const LaneTotals& lane, OperationKind kind) {
  using enum OperationKind;
  const bool reads = kind == kRead || kind == kRandomRead;
  if (reads && lane.bytes > 0) {
    work.read_bytes += lane.bytes;
    // An empty file has no page to fetch.
    work.scattered_reads += std::min(lane.ops, lane.bytes / kKiB);
  }
  if (kind == kList) work.listed += lane.ops;
  if (reads || kind == kStat || kind == kAccess) work.lookups += lane.ops;
  if (kind == kWrite || kind == kRandomWrite) work.written_bytes += lane.bytes;
  if (kind == kWrite || kind == kRandomWrite || kind >= kChmod) work.changes += lane.ops;
}

std::vector<OperationKind> kinds_in(const pb::TreeJob& mix) {
  std::vector<OperationKind> kinds;
  for (int place = 0; place < mix.weights_size(); ++place) {
    if (mix.weights(place) > 0) kinds.push_back(static_cast<OperationKind>(place));
  }
  return kinds;
}

void describe_skips(pb::Measurement& figure, const pb::TreeSkips& of_scan,
                    const std::vector<pb::TreeSkips>& of_phase) {
  auto& evidence = *figure.mutable_evidence();
  std::vector<std::string> skipped;
  for (const auto& [kind, count_in] : {std::pair{"special", &pb::TreeSkips::special},
                                       {"unreadable", &pb::TreeSkips::unreadable},
                                       {"gone", &pb::TreeSkips::gone}}) {
    uint64_t count = (of_scan.*count_in)();
    for (const pb::TreeSkips& skips : of_phase) count += (skips.*count_in)();
    evidence[fmt::format("skipped_{}", kind)] = static_cast<double>(count);
    if (count > 0) skipped.push_back(fmt::format("{} {}", count, kind));
  }
  if (!skipped.empty()) figure.add_notes("entries that were skipped: " + join(skipped, ", "));
  // A live tree always loses a few files, which changes no figure.
  constexpr double kLeastVanishedShare = 0.1;
  const double vanished = evidence["skipped_gone"] - static_cast<double>(of_scan.gone());
  if (vanished > kLeastVanishedShare * evidence["files"])
    add_finding(figure, "tree-changed", {{"vanished", vanished}, {"files", evidence["files"]}});
}

// The counters cannot be told apart by operation, so each rests on the evidence of the total.
void rest_on_the_total(pb::Measurement& part, OperationKind kind, const pb::Measurement& total,
                       bool on_a_server) {
  part.clear_offered();
  part.clear_evidence();
  part.clear_findings();
  for (pb::HostFigure& host : *part.mutable_hosts()) host.clear_evidence();
  part.set_source(total.source());
  set_cached_share(part, cached_share_of(total));
  if (kind >= OperationKind::kStat && kind <= OperationKind::kList && total.bytes() > 0) {
    part.set_source(name_of(on_a_server ? Source::kUnproven : Source::kMemory));
    set_cached_share(part, {});
  }
  for (const pb::Finding& finding : total.findings()) {
    if (blames_a_cache(finding.code())) *part.add_findings() = finding;
  }
}

}  // namespace

FileWork TreeSet::work(const Trial& trial, const GroupRecord& record) const {
  using enum OperationKind;
  using pb::TreeJob;
  const TreeJob& job = jobs_.begin()->second;
  FileWork work;
  // By TreeJob::Operation.
  constexpr std::array kKinds = {kWrite, kRead, kStat, kList, kUnlink, kRead, kRead};
  if (job.operation() != TreeJob::MIX)
    add_tree_work(work, totals_of(record), kKinds.at(job.operation()));
  for (const OperationKind kind : kinds_in(job))
    add_tree_work(work, totals_of(record, lane_of(kind)), kind);
  const bool is_repeated = trial.duration.value_or(duration_of(trial.test())) > 0ns;
  work.direct = settings().flag("direct");
  work.unflushed = settings().flag("no-flush");
  if (job.flush_each()) work.flushes = work.changes;
  describe_caches(work, is_repeated);
  if (work.read_bytes > 0 && is_existing()) work.cold_remedy = "odd-files";
  if (is_existing()) work.length_remedy = "users-files";
  const bool changes = job.operation() == TreeJob::WRITE || job.operation() == TreeJob::DELETE ||
                       job.operation() == TreeJob::MIX;
  // A user's files, and directories, may fall unevenly among the workers.
  work.needs_whole_phase =
      changes || job.operation() == TreeJob::FIND || (is_existing() && !is_repeated);
  // The size was chosen for the writes and the reads.
  work.is_brief_by_design = setup().is_sized_by_cache && work.read_bytes + work.written_bytes == 0;
  work.sets_own_pace = job.operation() == TreeJob::TRAIN;
  // Changes are counted as they reach memory, whose rate says little of the storage's.
  const bool is_held_back =
      job.write_behind() &&
      std::ranges::min(sizes_, {}, &pb::WeightedSize::bytes).bytes() >= kLeastSentBytes;
  work.follows_storage =
      !work.sets_own_pace && (!changes || job.flush_each() || job.direct() || is_held_back);
  if (is_held_back && !job.flush_each()) work.buffered_per_worker = kWriteBehindBytes;
  work.latency_is_buffered =
      changes && !job.flush_each() && !job.direct() && setup().target_kind().has_client_cache;
  work.in_random_order = !job.in_order();
  work.is_skewed = is_skewed(job.skew());
  work.draws_places = job.has_skew() || job.operation() == TreeJob::MIX;
  work.offered_ops_per_s = work.sets_own_pace
                               ? files_per_s_of_an_accelerator(settings()) *
                                     static_cast<double>(accelerators(trial.accelerators))
                               : offered_ops_per_s();
  work.mean_bytes = job.paced_bytes() > 0 ? static_cast<double>(job.paced_bytes()) : mean_bytes_;
  work.sizes_vary =
      (sizes_.size() > 1 || is_existing()) && job.paced_bytes() == 0 && !work.sets_own_pace;
  return work;
}

void TreeSet::describe_tree(pb::Measurement& figure, const Judge& judge) const {
  const pb::TreeJob& job = jobs_.begin()->second;
  double files = 0;
  for (const auto& [host, own] : jobs_) files += static_cast<double>(files_in(own, host));
  const bool writes = job.operation() == pb::TreeJob::WRITE;
  (*figure.mutable_evidence())["files"] = writes ? figure.ops() : files;
  const bool one_pass = writes || (job.operation() == pb::TreeJob::READ &&
                                   judge.group.duration == 0ns && !job.has_skew());
  if (mean_bytes_ > 0) figure.set_working_set(one_pass ? figure.bytes() : files * mean_bytes_);
  if (job.write_behind()) (*figure.mutable_method())["write_behind"] = "yes";
  describe_readers(figure, session(), owners_, taken_);
  if (!is_existing()) return;
  std::vector<pb::TreeSkips> skips;
  for (const HostRecord& host : judge.record.hosts) {
    if (jobs_.contains(host.host))
      skips.push_back(unpack<pb::TreeDetail>(host.record.detail()).skips());
  }
  describe_skips(figure, skips_, skips);
}

void TreeSet::describe_training(pb::Measurement& figure, const Judge& judge, uint64_t count) const {
  // In real training, all wait for the slowest.
  double utilisation = 1;
  auto steps = static_cast<double>(UINT64_MAX);
  for (const HostRecord& host : judge.record.hosts) {
    if (!jobs_.contains(host.host)) continue;
    const auto detail = unpack<pb::TreeDetail>(host.record.detail());
    utilisation = std::min(utilisation, detail.utilisation());
    steps = std::min(steps, static_cast<double>(detail.steps()));
  }
  const double wanted = settings().percent("utilisation") / 100;
  auto& evidence = *figure.mutable_evidence();
  evidence["accelerators"] = static_cast<double>(count);
  evidence["accelerators_fed"] = utilisation >= wanted ? static_cast<double>(count) : 0;
  evidence["utilisation_share"] = utilisation;
  evidence["wanted_utilisation_share"] = wanted;
  evidence["samples_per_s"] = utilisation *
                              static_cast<double>(count * settings().number("batch")) /
                              to_seconds(settings().duration("compute"));
  figure.add_notes(
      fmt::format("{} would be {} busy", counted(count, "accelerator"), format_share(utilisation)));
  if (utilisation < wanted) find_cpu_bound(figure, judge.record);
  if (steps < kFewestTrainingSteps && !has_finding(figure, "short-run"))
    add_finding(figure, "few-steps", {{"steps", steps}});
}

// The total comes first, and then a figure for each kind of operation.
Figures TreeSet::mix_figures(const Judge& judge) const {
  pb::Measurement total = judge.figure(std::nullopt, "total");
  describe_tree(total, judge);
  if (total.bytes() == 0) judge.weigh_source(total);
  // Hosts draw different shares of reads and writes, so each way is held against its own bytes.
  for (const std::string way : {"read", "write"}) {
    Judge one_way = judge;
    for (HostRecord& host : one_way.record.hosts) {
      erase_where(*host.record.mutable_lanes(),
                  [&](const pb::Lane& lane) { return !lane.name().ends_with(way); });
    }
    pb::Measurement part = one_way.figure();
    if (part.bytes() == 0) continue;
    part.clear_offered();
    judge.weigh_source(part, way == "read" ? FileWork::Counts::kReads : FileWork::Counts::kWrites);
    inherit_doubts(total, part);
    total.mutable_evidence()->insert(part.evidence().begin(), part.evidence().end());
  }
  drop_neighbour_counters(total);
  judge.weigh_rate(total);
  Figures figures = {total};
  for (const OperationKind kind : kinds_in(jobs_.begin()->second)) {
    pb::Measurement& part = figures.emplace_back(judge.figure(lane_of(kind), lane_of(kind)));
    rest_on_the_total(part, kind, total, survey().is_on_a_server());
    if (part.source() != name_of(Source::kMemory) || figures[0].notes_size() > 0) continue;
    figures[0].add_notes(
        "as in real work on a local disk, memory answers stat, access and list; the total's source "
        "is that of its bytes");
  }
  return figures;
}

Figures TreeSet::figures(const Trial& trial, Judge& judge) {
  if (trial.test() == "mix") return mix_figures(judge);
  pb::Measurement figure = judge.figure();
  describe_tree(figure, judge);
  judge.weigh_source(figure);
  judge.weigh_rate(figure);
  if (judge.work.sets_own_pace && figure.has_value())
    describe_training(figure, judge, accelerators(trial.accelerators));
  return {figure};
}

}  // namespace lockstep
