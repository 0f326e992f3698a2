#include "controller/storage/judge.h"
#include "common/operation_kind.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/levels.h"
#include "controller/analysis/nfs_findings.h"
#include "controller/analysis/sources.h"

namespace lockstep {

LaneTotals totals_of(const GroupRecord& record, const std::optional<std::string>& lane) {
  LaneTotals totals;
  for (const HostRecord& host : record.hosts) {
    for (const pb::Lane& own : host.record.lanes()) {
      if (lane ? own.name() != *lane : own.name() == lane_of(OperationKind::kFlush)) continue;
      for (const pb::Track& track : own.tracks()) {
        if (track.log_ops().empty() || track.log_bytes().empty()) continue;
        totals.ops += static_cast<double>(*track.log_ops().rbegin());
        totals.bytes += static_cast<double>(*track.log_bytes().rbegin());
      }
    }
  }
  return totals;
}

Judge::Judge(Group own_group, GroupRecord own_record, FileWork own_work, const TargetSurvey& survey,
             std::optional<SteadyRule> rule, LookAgain look_again)
    : group(std::move(own_group)),
      record(std::move(own_record)),
      work(std::move(own_work)),
      survey_(survey),
      rule_(rule),
      look_again_(std::move(look_again)) {
  if (rule_ && record.series.contains(std::nullopt))
    steady_ = rule_->final(record.series.at(std::nullopt));
}

pb::Measurement Judge::figure(const std::optional<std::string>& lane,
                              const std::string& as_case) const {
  Reckoning reckoning{.lane = lane, .overall_headline = work.needs_whole_phase};
  if (rule_ && !rule_->is_users() && steady_ && steady_->holds && work.follows_storage)
    reckoning.steady = steady_->stretch;
  pb::Measurement figure = measure(group, record, reckoning);
  if (!as_case.empty()) (*figure.mutable_params())["case"].set_string_value(as_case);
  if (work.working_set > 0) figure.set_working_set(work.working_set);
  if (work.offered_ops_per_s == 0) return figure;
  // A mix is offered as it was drawn, or chance would seem a missed rate.
  const double all_ops = totals_of(record).ops;
  const double share = all_ops > 0 ? figure.ops() / all_ops : 1;
  const double each =
      work.sizes_vary && figure.ops() > 0 ? figure.bytes() / figure.ops() : work.mean_bytes;
  figure.set_offered(work.offered_ops_per_s * share * (figure.unit() == "B/s" ? each : 1));
  return figure;
}

void Judge::weigh_source(pb::Measurement& figure, FileWork::Counts counts) const {
  FileWork part = work;
  part.counts = counts;
  if (look_again_) part.second_look = [&] { return look_again_(figure); };
  if (work.moves_data) judge_source(figure, record, part, survey_);
  std::vector<ClientMount> mounts;
  for (const HostRecord& host : record.hosts) {
    if (survey_.facts.contains(host.host))
      mounts.push_back({host.name, survey_.facts.at(host.host).mount()});
  }
  add_nfs_evidence(figure, mounts);
}

void Judge::weigh_rate(pb::Measurement& figure) const {
  if (rule_) rule_->report(figure, steady_);
  if (!work.moves_data) return;
  // A server commits each change as it comes.
  const bool follows =
      work.follows_storage || (work.changes > 0 && figure.source() == name_of(Source::kServer));
  if (follows && figure.source() != name_of(Source::kMemory)) {
    const bool is_judged = rule_ && (!rule_->is_users() || has_finding(figure, "unsteady"));
    (is_judged ? find_levels : find_unsteady)(figure,
                                              work.buffered_per_worker * workers_of(figure));
  }
  if (!work.is_brief_by_design) find_short_run(figure, work.length_remedy);
  if (work.sets_own_pace) return;
  find_straggler(figure);
  if (figure.has_offered()) {
    find_rate_missed(figure);
  } else if (!work.is_brief_by_design && !has_finding(figure, "cached") &&
             !has_finding(figure, "unflushed")) {
    find_cpu_bound(figure, record);
  }
}

}  // namespace lockstep
