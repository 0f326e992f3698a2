#include "controller/service/standings.h"

#include <fmt/format.h>
#include <cmath>

#include "common/repeated_field.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/compare/trend.h"
#include "controller/events/run_event.h"
#include "controller/model/run_status.h"
#include "controller/store/digest.h"
#include "controller/store/subjects.h"

namespace lockstep {
namespace {

constexpr uint32_t kRunsInAStanding = 60;
constexpr int kMostTrendsInAStanding = 6;
constexpr size_t kMostFiguresInAnEvent = 3;
// A level that has moved by less is not worth a message.
constexpr double kLeastToldChange = 0.05;

double level_before_latest_change(const pb::Trend& trend) {
  if (trend.has_drift()) return trend.drift().before();
  return trend.steps().empty() ? trend.level() : trend.steps().rbegin()->before();
}

}  // namespace

pb::Trends Standings::trends_of(const std::string& schedule, const std::string& last_run) {
  const std::scoped_lock lock(mutex_);
  auto& [known_run, trends] = known_[schedule];
  if (known_run == last_run) return trends;
  pb::FigureQuery query;
  (*query.mutable_filter()->mutable_labels())["schedule"] = schedule;
  query.set_limit(1);
  const pb::FigureHistories latest = store_.figures(query);
  trends.Clear();
  if (!latest.figures().empty()) {
    query.set_like_run(latest.figures(0).points(0).run_id());
    query.set_limit(kRunsInAStanding);
    pb::FigureHistories histories = store_.figures(query);
    erase_where(*histories.mutable_figures(), std::mem_fn(&pb::FigureHistory::is_occasional));
    trends = trends_in(std::move(histories));
  }
  known_run = last_run;
  return trends;
}

void Standings::tell_of_changed_figures(const pb::RunSummary& run) {
  std::map<std::string, std::vector<std::string>> sentences;
  const pb::Trends trends = trends_of(run.schedule(), run.id());
  for (const pb::Trend& trend : trends.trends()) {
    if (trend.steps().empty() && !trend.has_drift()) continue;
    const std::string subject =
        "figure " + run.schedule() + "\n" + subject_identity(trend.figure());
    const std::string state = events_.state_of(subject);
    const double told = state.empty() ? level_before_latest_change(trend) : std::stod(state);
    const double change = (trend.level() / told) - 1;
    // The end of a drift is known less well, and moves with every run.
    if (std::abs(change) <
        (trend.has_drift() && !state.empty() ? 2 : 1) * std::max(kLeastToldChange, trend.noise()))
      continue;
    events_.set_state(subject, fmt::format("{}", trend.level()));
    sentences[trend.has_drift() ? "drifted" : "stepped"].push_back(
        fmt::format("{} {} {}, from {} to {}", trend.label(), change < 0 ? "fell" : "rose",
                    format_share(std::abs(change)), trend_figure(trend.figure(), told),
                    trend_figure(trend.figure(), trend.level())));
  }
  for (auto& [verb, all] : sentences) {
    const size_t count = all.size();
    all.resize(std::min(count, kMostFiguresInAnEvent));
    events_.raise(make_event("figure-" + verb,
                             fmt::format("In the schedule {}, {} {}: {}.", run.schedule(),
                                         counted(count, "figure"), verb, join(all, "; ")),
                             run.id()),
                  fmt::format("/trend?run={}&label=schedule%3D{}", run.id(), run.schedule()));
  }
}

void Standings::hear_of_end(const std::string& run_id) {
  const pb::RunSummary run = store_.find(run_id).summary;
  if (has_status(run, RunStatus::kInterrupted) || has_status(run, RunStatus::kUnreadable)) return;
  std::optional<pb::Event> event = event_of_run(store_.get(run_id), run.schedule());
  if (run.schedule().empty()) {
    if (event) events_.raise(*event, "/runs/" + run_id);
    return;
  }
  // A schedule that goes on failing in the same way is no news.
  const std::string state = event ? outcome_of(run) : "";
  if (events_.set_state("schedule " + run.schedule(), state) != state) {
    events_.raise(event.value_or(make_event(
                      "schedule-recovered",
                      fmt::format("The schedule {} is well again.", run.schedule()), run_id)),
                  "/runs/" + run_id);
  }
  if (has_status(run, RunStatus::kOk)) tell_of_changed_figures(run);
}

pb::Overview Standings::overview() {
  pb::Overview overview;
  const pb::Schedules all = schedules_.list();
  for (const pb::Schedule& schedule : all.schedules()) {
    pb::Overview::Standing& standing = *overview.add_schedules();
    *standing.mutable_schedule() = schedule;
    standing.mutable_schedule()->clear_submission();
    const pb::Trends trends = trends_of(schedule.name(), schedule.last_ended().id());
    standing.set_is_steady(trends.trends().empty() ||
                           shortfall_of(trends.trends(0)) < kLeastToldChange);
    standing.mutable_trends()->Add(
        trends.trends().begin(),
        trends.trends().begin() + std::min(trends.trends_size(), kMostTrendsInAStanding));
  }
  return overview;
}

}  // namespace lockstep
