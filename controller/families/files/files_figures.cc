#include "controller/families/files/files_figures.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "common/operation_kind.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/levels.h"
#include "controller/analysis/measure.h"
#include "controller/analysis/sources.h"
#include "controller/families/files/stockroom.h"
#include "controller/storage/neighbours.h"
#include "controller/storage/server_cache.h"

namespace lockstep {
namespace {

using pb::TreeJob;

const TreeJob& first_job(const TreePhase& phase) { return phase.jobs.begin()->second; }

bool changes_the_tree(TreeJob::Operation test) {
  return test == TreeJob::WRITE || test == TreeJob::DELETE || test == TreeJob::MIX;
}

// Adds a figure's operations to the work, as operations of that kind.
void add_tree_work(FileWork& work, const pb::Measurement& figure, OperationKind kind) {
  using enum OperationKind;
  const bool reads = kind == kRead || kind == kRandomRead;
  if (reads && figure.bytes() > 0) {
    work.read_bytes += figure.bytes();
    // An empty file has no page to fetch.
    work.scattered_reads += std::min(figure.ops(), figure.bytes() / kKiB);
  }
  if (kind == kList) work.listed += figure.ops();
  if (reads || kind == kStat || kind == kAccess) work.lookups += figure.ops();
  if (kind == kWrite || kind == kRandomWrite) work.written_bytes += figure.bytes();
  if (kind == kWrite || kind == kRandomWrite || kind >= kChmod) work.changes += figure.ops();
}

void judge_tree_source(pb::Measurement& figure, FileWork work, const TreePhase& phase,
                       const FilesSetup& setup) {
  const Settings& settings = setup.settings;
  const std::string cache = settings.text("cache");
  work.direct = settings.flag("direct");
  work.unflushed = settings.flag("no-flush");
  work.server_warm = cache == "server";
  if (first_job(phase).flush_each()) work.flushes = work.changes;
  // Eviction reaches contents, and no inode or name.
  const bool emptied = settings.flag("remount") || settings.flag("drop-caches");
  work.warm = work.read_bytes > 0 ? cache == "warm" && !work.direct : cache == "warm" || !emptied;
  if (work.read_bytes == 0) {
    work.cold_remedy = phase.group.duration > 0ns ? "drop --duration, which meets each file often"
                       : emptied                  ? "see what else holds the files in memory"
                                                  : "add --drop-caches (as root) or --remount";
  } else if (setup.existing()) {
    work.cold_remedy =
        "look for sparse, compressed or hard-linked files, and for programs that hold them";
  } else {
    work.cold_remedy = "try --direct, or more --files";
  }
  if (phase.second_look) work.second_look = [&] { return phase.second_look(figure); };
  judge_source(figure, phase.record, work, setup.targets);
  judge_mounts(figure, phase.record, setup.targets.mounts);
}

void judge_tree_pace(pb::Measurement& figure, const TreePhase& phase) {
  const TreeJob& job = first_job(phase);
  const bool trains = job.operation() == TreeJob::TRAIN;
  const bool from_memory = figure.source() == name_of(Source::kMemory);
  // Changes are counted as they reach memory, whose rate says little of the storage's.
  const bool counted_early = changes_the_tree(job.operation()) && !job.flush_each() &&
                             !job.direct() && figure.source() != name_of(Source::kServer);
  if (!from_memory && !counted_early && !trains) find_unsteady(figure);
  find_short_run(figure);
  if (trains) return;
  find_straggler(figure);
  if (figure.has_offered()) {
    find_rate_missed(figure);
  } else if (!from_memory) {
    find_cpu_bound(figure, phase.record);
  }
}

// The shared findings name the disk family's options.
void reword_remedies(pb::Measurement& figure, const FilesSetup& setup) {
  const std::map<std::string, std::string> ours = {
      {"raise --size or", setup.existing() ? "read more files, or give" : "raise --files or"},
      {"data than it holds (--beyond-cache)", "files than it holds"},
      {"larger blocks, more CPUs", "more CPUs"}};
  for (pb::Finding& finding : *figure.mutable_findings()) {
    finding.set_message(absl::StrReplaceAll(finding.message(), ours));
  }
}

void describe_existing(pb::Measurement& figure, const TreePhase& phase, const FilesSetup& setup) {
  auto& evidence = *figure.mutable_evidence();
  const auto add = [&](const pb::TreeSkips& skips) {
    evidence["skipped_special"] += static_cast<double>(skips.special());
    evidence["skipped_unreadable"] += static_cast<double>(skips.unreadable());
    evidence["skipped_gone"] += static_cast<double>(skips.gone());
  };
  add(setup.skips);
  for (const HostRecord& host : phase.record.hosts) {
    if (phase.jobs.contains(host.host)) add(unpack<pb::TreeDetail>(host.record.detail()).skips());
  }
  std::vector<std::string> skipped;
  for (const std::string kind : {"special", "unreadable", "gone"}) {
    if (const double count = evidence["skipped_" + kind]; count > 0) {
      skipped.push_back(fmt::format("{:.0f} {}", count, kind));
    }
  }
  if (!skipped.empty()) figure.add_notes("entries that were skipped: " + join(skipped, ", "));
  // A live tree always loses a few files, which changes no figure.
  constexpr double kLeastVanishedShare = 0.1;
  const double vanished = evidence["skipped_gone"] - static_cast<double>(setup.skips.gone());
  if (vanished <= kLeastVanishedShare * evidence["files"]) return;
  add_finding(figure, "files-vanished",
              fmt::format("at least {:.0f} of the {:.0f} files went away during the run, so the "
                          "figure covers less of the tree or of the time than was asked; read a "
                          "tree that is not changing",
                          vanished, evidence["files"]));
}

void describe_tree(pb::Measurement& figure, const TreePhase& phase, const FilesSetup& setup) {
  const TreeJob& job = first_job(phase);
  double files = 0;
  for (const auto& [host, own] : phase.jobs) {
    files += static_cast<double>(files_of(own, setup, host));
  }
  if (job.operation() == TreeJob::WRITE) files = figure.ops();
  (*figure.mutable_evidence())["files"] = files;
  const bool one_pass =
      job.operation() == TreeJob::WRITE ||
      (job.operation() == TreeJob::READ && phase.group.duration == 0ns && !job.has_skew());
  if (setup.mean_bytes > 0)
    figure.set_working_set(one_pass ? figure.bytes() : files * setup.mean_bytes);
  if (job.write_behind()) (*figure.mutable_method())["write_behind"] = "yes";
  if (setup.existing()) describe_existing(figure, phase, setup);
  if (phase.offered_ops_per_s == 0) return;
  // Sizes are offered as they were drawn, or chance would seem a missed rate.
  const double each = figure.ops() > 0 && setup.sizes.size() + setup.parts.size() > 1
                          ? figure.bytes() / figure.ops()
                          : setup.mean_bytes;
  figure.set_offered(figure.unit() != "B/s"          ? phase.offered_ops_per_s
                     : phase.offered_bytes_per_s > 0 ? phase.offered_bytes_per_s
                                                     : phase.offered_ops_per_s * each);
}

// The counters cannot be told apart by operation, so each rests on the evidence of the total.
void rest_on_the_total(pb::Measurement& part, OperationKind kind, const pb::Measurement& total,
                       bool on_a_server) {
  part.clear_evidence();
  part.clear_findings();
  for (pb::HostFigure& host : *part.mutable_hosts()) host.clear_evidence();
  part.set_source(total.source());
  if (kind >= OperationKind::kStat && kind <= OperationKind::kList && total.bytes() > 0) {
    part.set_source(name_of(on_a_server ? Source::kUnproven : Source::kMemory));
  }
  for (const pb::Finding& finding : total.findings()) {
    if (blames_a_cache(finding.code())) *part.add_findings() = finding;
  }
}

// Hosts draw different shares of reads and writes, so each way is held against its own bytes.
void judge_mix_source(pb::Measurement& total, FileWork work, const TreePhase& phase,
                      const FilesSetup& setup) {
  if (total.bytes() == 0) return judge_tree_source(total, work, phase, setup);
  for (const std::string way : {"read", "write"}) {
    GroupRecord record = phase.record;
    for (HostRecord& host : record.hosts) {
      auto& lanes = *host.record.mutable_lanes();
      const auto is_other = [&](const pb::Lane& lane) { return !lane.name().ends_with(way); };
      lanes.erase(std::remove_if(lanes.begin(), lanes.end(), is_other), lanes.end());
    }
    pb::Measurement part = measure(phase.group, record, {.overall_headline = true});
    if (part.bytes() == 0) continue;
    work.counts = way == "read" ? FileWork::Counts::kReads : FileWork::Counts::kWrites;
    judge_tree_source(part, work, phase, setup);
    inherit_doubts(total, part);
    total.mutable_evidence()->insert(part.evidence().begin(), part.evidence().end());
  }
  drop_neighbour_counters(total);
}

std::vector<pb::Measurement> mix_figures(TreePhase& phase, const FilesSetup& setup) {
  const auto figure_of = [&](const std::optional<std::string>& lane) {
    phase.group.params.set("case", lane.value_or("total"));
    return measure(phase.group, phase.record, {.lane = lane, .overall_headline = true});
  };
  std::vector<pb::Measurement> figures = {figure_of(std::nullopt)};
  std::vector<OperationKind> kinds;
  FileWork work;
  for (size_t place = 0; place < kMixedKinds; ++place) {
    if (first_job(phase).weights(static_cast<int>(place)) == 0) continue;
    kinds.push_back(static_cast<OperationKind>(place));
    add_tree_work(work, figures.emplace_back(figure_of(std::string(kOperationNames.at(place)))),
                  kinds.back());
  }
  pb::Measurement& total = figures[0];
  describe_tree(total, phase, setup);
  judge_mix_source(total, work, phase, setup);
  judge_tree_pace(total, phase);
  reword_remedies(total, setup);
  const bool on_a_server = is_on_a_server(phase.record, setup.targets);
  for (size_t i = 0; i < kinds.size(); ++i) {
    rest_on_the_total(figures[i + 1], kinds[i], total, on_a_server);
    if (figures[i + 1].source() != name_of(Source::kMemory) || total.notes_size() > 0) continue;
    total.add_notes(
        "as in real work on a local disk, memory answers stat, access and list; the "
        "total's source is that of its bytes");
  }
  return figures;
}

}  // namespace

std::vector<pb::Measurement> tree_figures(TreePhase phase, const FilesSetup& setup) {
  const TreeJob::Operation test = first_job(phase).operation();
  if (test == TreeJob::MIX) return mix_figures(phase, setup);
  // At the wall, changes may be only in memory. A user's files, and directories, may fall unevenly.
  const bool whole = changes_the_tree(test) || test == TreeJob::FIND ||
                     (setup.existing() && phase.group.duration == 0ns);
  pb::Measurement figure = measure(phase.group, phase.record, {.overall_headline = whole});
  using enum OperationKind;
  // By TreeJob::Operation.
  constexpr std::array kKinds = {kWrite, kRead, kStat, kList, kUnlink, kRead, kRead};
  FileWork work;
  add_tree_work(work, figure, kKinds.at(test));
  describe_tree(figure, phase, setup);
  judge_tree_source(figure, work, phase, setup);
  judge_tree_pace(figure, phase);
  reword_remedies(figure, setup);
  return {figure};
}

}  // namespace lockstep
