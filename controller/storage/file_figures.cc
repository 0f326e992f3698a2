#include "controller/storage/file_figures.h"

#include <algorithm>
#include <optional>
#include <string>

#include "common/file_job.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/measure.h"
#include "controller/analysis/steady.h"
#include "controller/storage/conduct.h"
#include "controller/storage/disk_findings.h"
#include "controller/storage/neighbours.h"
#include "controller/storage/second_look.h"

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

// `all_ops` are those of every lane, among which a rate is shared.
void describe_work(pb::Measurement& figure, const pb::FileJob& job, double all_ops) {
  const double workers = workers_of(figure);
  figure.set_working_set(static_cast<double>(job.files().size()) * files_per_worker(job) * workers);
  if (job.source().pattern() == pb::FileJob::RANDOM || is_drawn(job.source())) {
    (*figure.mutable_method())["seed"] = std::to_string(job.source().seed());
  }
  if (job.pace().ops_per_s() == 0) return;
  // A mix is offered as it was drawn, or chance would seem a missed rate.
  const double block = job.source().sizes().empty() || figure.ops() == 0
                           ? mean_block(job.source())
                           : figure.bytes() / figure.ops();
  figure.set_offered(job.pace().ops_per_s() * block * workers *
                     (all_ops > 0 ? figure.ops() / all_ops : 1));
}

void rest_on_part(pb::Measurement& figure, const pb::Measurement& part) {
  inherit_doubts(figure, part);
  if (part.has_source()) drop_neighbour_counters(figure);
}

}  // namespace

size_t place_of_total(const pb::FileJob& job) {
  return job.source().access() == pb::FileJob::MIXED ? 2 : 0;
}

std::vector<pb::Measurement> file_figures(Group group, GroupRecord record, const pb::FileJob& job,
                                          const TargetSurvey& targets, Session* session) {
  const auto steady = group.stop_rule ? steady_stretch(record) : std::nullopt;
  const auto judge = [&](pb::Measurement& figure, const std::optional<std::string>& lane) {
    Inquiry inquiry;
    if (group.stop_rule) inquiry.became_steady = steady.has_value();
    if (session != nullptr && group.purpose.empty()) {
      inquiry.second_look = [&] { return look_again_at_files(*session, group, figure, targets); };
    }
    judge_disk(figure, record, job, targets, lane, inquiry);
    judge_mounts(figure, record, targets.mounts);
  };
  const std::optional<GroupRecord> whole =
      job.durability().flush_lane() ? std::optional(record) : std::nullopt;
  const bool flushed = drop_flushes(record);
  const auto figure_of = [&](const std::optional<std::string>& lane, double all_ops) {
    pb::Measurement figure =
        measure(group, record,
                {.lane = lane,
                 .overall_headline = has_buffered_writes(job),
                 .steady = keeps_the_storages_pace(job) ? steady : std::nullopt});
    describe_work(figure, job, all_ops);
    if (lane || job.source().access() != pb::FileJob::MIXED)
      add_worker_accounts(figure, record, job, lane.value_or(""));
    return figure;
  };
  std::vector<pb::Measurement> figures;
  if (job.source().access() == pb::FileJob::MIXED) {
    group.params.set("case", std::string("total"));
    pb::Measurement total = figure_of(std::nullopt, 0);
    for (const std::string lane : {"read", "write"}) {
      group.params.set("case", lane);
      pb::Measurement& part = figures.emplace_back(figure_of(lane, total.ops()));
      judge(part, lane);
      rest_on_part(total, part);
    }
    figures.push_back(std::move(total));
  } else {
    figures.push_back(figure_of(flushed ? std::optional<std::string>("") : std::nullopt, 0));
    judge(figures[0], std::nullopt);
  }
  if (!flushed) return figures;

  group.params.set("case", lane_of(OperationKind::kFlush));
  group.unit = Unit::kOpsPerSecond;
  pb::Measurement flushes = measure(group, *whole, {.lane = lane_of(OperationKind::kFlush)});
  add_worker_accounts(flushes, *whole, job, lane_of(OperationKind::kFlush));
  rest_on_part(flushes, figures[job.source().access() == pb::FileJob::MIXED ? 1 : 0]);
  figures.push_back(std::move(flushes));
  return figures;
}

}  // namespace lockstep
