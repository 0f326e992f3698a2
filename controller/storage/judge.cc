#include "controller/storage/judge.h"
#include <fmt/format.h>
#include "common/operation_kind.h"
#include "controller/analysis/endpoints.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/levels.h"
#include "controller/analysis/limits.h"
#include "controller/analysis/nfs_findings.h"
#include "controller/analysis/sources.h"
#include "controller/storage/hidden_cache.h"

namespace lockstep {
namespace {

// Gives a figure of writes the time that the disks took over them.
void stretch_to(pb::Measurement& figure, double seconds) {
  const double share = figure.window_s() / seconds;
  (*figure.mutable_evidence())["accepted_bytes_per_s"] =
      figure.ops_per_s() * figure.bytes() / figure.ops();
  figure.add_notes(
      fmt::format("the server accepted {}, but had not yet stored it all, so the figure is the "
                  "rate that its disks keep up",
                  format_value(figure.value(), figure.unit())));
  figure.set_headline("lasting");
  figure.set_window_s(seconds);
  figure.set_value(figure.value() * share);
  figure.set_ops_per_s(figure.ops_per_s() * share);
  figure.clear_value_error();
  rename_limit(figure, "server-disk", "they were still writing what the server had accepted",
               "Only faster or more disks would give much more.");
  for (pb::HostFigure& host : *figure.mutable_hosts()) host.set_value(host.value() * share);
}

// The time from the last write of any worker to the end, which no latency includes.
void describe_last_flush(pb::Measurement& figure, const GroupRecord& record) {
  constexpr double kShareWorthANote = 0.25;
  uint64_t written_ns = 0;
  uint64_t flushed_ns = 0;
  for (const HostRecord& host : record.hosts) {
    for (const pb::Lane& lane : host.record.lanes()) {
      for (const pb::Track& track : lane.tracks()) {
        if (track.log_ns_size() < 2) continue;
        written_ns = std::max(written_ns, track.log_ns(track.log_ns_size() - 2));
        flushed_ns = std::max<uint64_t>(flushed_ns, track.end_at_ns() - track.start_at_ns());
      }
    }
  }
  if (flushed_ns <= written_ns) return;
  const auto flush_ns = static_cast<double>(flushed_ns - written_ns);
  (*figure.mutable_evidence())["flush_s"] = flush_ns / 1e9;
  if (flush_ns > kShareWorthANote * static_cast<double>(flushed_ns))
    figure.add_notes(
        fmt::format("the last flush took {}, which the rate includes and the latencies do not",
                    format_ns(flush_ns)));
}

}  // namespace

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
             std::optional<SteadyRule> rule)
    : group(std::move(own_group)),
      record(std::move(own_record)),
      work(own_work),
      survey_(survey),
      rule_(rule) {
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
  if (work.hidden.drain && work.read_bytes == 0 && figure.bytes() > 0) {
    if (const auto seconds = lasting_seconds(figure, *work.hidden.drain))
      stretch_to(figure, *seconds);
  }
  if (lane.value_or("").empty()) add_endpoint_evidence(figure, record);
  if (work.latency_is_buffered && work.read_bytes == 0 && !work.unflushed)
    describe_last_flush(figure, record);
  if (work.offered_ops_per_s == 0) return figure;
  // A mix is offered as it was drawn, or chance would seem a missed rate.
  const double all_ops = totals_of(record).ops;
  const double share = all_ops > 0 ? figure.ops() / all_ops : 1;
  const double each =
      work.sizes_vary && figure.ops() > 0 ? figure.bytes() / figure.ops() : work.mean_bytes;
  figure.set_offered(work.offered_ops_per_s * share * (figure.unit() == "B/s" ? each : 1));
  name_offer_as_limit(figure);
  return figure;
}

void Judge::weigh_source(pb::Measurement& figure, FileWork::Counts counts) const {
  FileWork part = work;
  part.counts = counts;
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
  const bool follows = work.follows_storage || (work.changes > 0 && survey_.is_on_a_server() &&
                                                source_named(figure.source()) >= Source::kServer);
  if (follows && figure.source() != name_of(Source::kMemory) && figure.headline() != "lasting") {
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
