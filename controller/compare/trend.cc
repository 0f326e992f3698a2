#include "controller/compare/trend.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "common/error.h"
#include "common/repeated_field.h"
#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/compare/differences.h"
#include "controller/compare/drift.h"
#include "controller/compare/noise.h"
#include "controller/compare/steps.h"
#include "controller/compare/subject_labels.h"
#include "controller/report/params.h"

namespace lockstep {
namespace {

// With fewer runs, only a step far beyond their noise shows.
constexpr int kRunsToTell = 8;
// Each costs the reading of two results.
constexpr size_t kMostExplainedSteps = 30;
// That the latest run alone is beyond its noise, by chance.
constexpr double kFalseFall = 0.0005;
constexpr double kLeastFall = 0.05;

double share_worse(const pb::FigureHistory& figure, double before, double after) {
  return (figure.unit() == "ns" ? after - before : before - after) / before;
}

// Unless every run is in doubt, since the series is then of a cache on purpose.
void count_latest_doubts_as_missed(pb::FigureHistory& figure) {
  const auto& points = figure.points();
  const auto last_sound = std::find_if(points.rbegin(), points.rend(), [](const auto& point) {
    return point.value() > 0 && point.doubt().empty();
  });
  if (last_sound == points.rend() || figure.is_occasional()) return;
  google::protobuf::RepeatedPtrField<pb::FigureHistory::Point> missed(last_sound.base(),
                                                                      points.end());
  for (auto& point : missed) {
    if (point.doubt().empty()) point.set_doubt("missing");
  }
  missed.MergeFrom(figure.missed());
  *figure.mutable_missed() = std::move(missed);
}

void note_missed_runs(pb::Trend& trend) {
  const auto& missed = trend.figure().missed();
  if (missed.empty()) return;
  std::string why = missed.rbegin()->doubt();
  if (why != "failed")
    why = why == "missing" ? "did not measure it" : "has the finding '" + why + "'";
  trend.set_verdict(fmt::format("No figure from the latest {}: {} {}. {}",
                                missed.size() == 1 ? "run" : counted(missed.size(), "run"),
                                missed.rbegin()->run_id(), why, trend.verdict()));
}

void count_violations(pb::Trend& trend) {
  const auto& points = trend.figure().points();
  trend.set_level(points.rbegin()->value());
  const auto bad =
      std::ranges::count_if(points, [](const auto& point) { return point.value() > 0; });
  trend.set_verdict(fmt::format("The latest run has {}, and {} of {} had any.",
                                trend_figure(trend.figure(), trend.level()), bad,
                                counted(points.size(), "run")));
}

void leave_out_doubted(pb::Trend& trend) {
  count_latest_doubts_as_missed(*trend.mutable_figure());
  auto& points = *trend.mutable_figure()->mutable_points();
  if (const size_t empty =
          erase_where(points, [](const auto& point) { return !(point.value() > 0); })) {
    trend.add_notes(fmt::format("Left out: {} whose figure is 0.", counted(empty, "run")));
  }
  const auto doubted = [](const auto& point) { return !point.doubt().empty(); };
  const auto first = std::ranges::find_if(points, doubted);
  if (first == points.end()) return;
  const std::string code = first->doubt();
  if (std::ranges::all_of(points, doubted)) {
    trend.add_notes(
        fmt::format("Every run has a finding such as '{}', so this may mislead.", code));
  } else {
    trend.add_notes(fmt::format("Left out: {} with a finding such as '{}'.",
                                counted(erase_where(points, doubted), "run"), code));
  }
}

std::string trend_verdict(const pb::Trend& trend) {
  const pb::FigureHistory& figure = trend.figure();
  const std::string level = trend_figure(figure, trend.level());
  if (trend.steps().empty() && !trend.has_drift()) {
    if (is_too_short(trend)) {
      return fmt::format("About {}. Can't tell a step from noise in {}; make {} or more.", level,
                         counted(figure.points_size(), "run"), kRunsToTell);
    }
    return fmt::format("No step: {}, give or take {} from run to run.", level,
                       format_share(trend.noise()));
  }
  if (trend.worse_by() > 0) {
    return fmt::format("Now {}, which is {} worse than its best level.", level,
                       format_share(trend.worse_by()));
  }
  return fmt::format("Now {}, its best level.", level);
}

pb::Trend::Step change_at(const pb::FigureHistory& figure, size_t place, double before,
                          double after) {
  pb::Trend::Step step;
  step.set_run_id(figure.points(static_cast<int>(place)).run_id());
  step.set_index(place);
  step.set_before(before);
  step.set_after(after);
  step.set_change((after / before) - 1);
  step.set_worse(share_worse(figure, before, after) > 0);
  return step;
}

// One run cannot make a step, but it can be far beyond the noise of those before it.
void judge_latest_run(pb::Trend& trend, std::span<const double> values) {
  const std::span<const double> earlier = values.first(values.size() - 1);
  if (earlier.empty()) return;
  const auto count = static_cast<double>(earlier.size());
  const bool is_short = is_too_short(trend);
  const double level = is_short ? median({earlier.begin(), earlier.end()}) : trend.level();
  double squares = is_short ? 0 : trend.noise() * trend.noise() * (count - 1);
  for (const double value : earlier) squares += is_short ? std::pow(std::log(value / level), 2) : 0;
  const double noise = deviation_with_prior(squares, count - 1);
  double reach = t_exceeded(count, kFalseFall) * noise * std::sqrt(1 + (1 / count));
  // So few runs say little of their noise, but a half is no accident.
  if (is_short) reach = std::min(reach, std::max(std::numbers::ln2, 4 * noise));
  const double worse = share_worse(trend.figure(), level, values.back());
  if (worse < kLeastFall || std::abs(std::log(values.back() / level)) <= reach) return;
  trend.set_latest_worse_by(worse);
  trend.set_verdict(fmt::format("The latest run is {} worse, at {} in place of {}.",
                                format_share(worse), trend_figure(trend.figure(), values.back()),
                                trend_figure(trend.figure(), level)));
}

void find_levels(pb::Trend& trend) {
  const pb::FigureHistory& figure = trend.figure();
  std::vector<double> values;
  for (const auto& point : figure.points()) values.push_back(point.value());
  Steps found = find_steps(values);
  const std::optional<Drift> drift = find_drift(values, found);
  if (drift) std::erase_if(found.places, [&](size_t place) { return place > drift->level_from; });
  trend.set_noise(drift ? drift->noise : found.noise);
  found.places.push_back(values.size());
  size_t from = 0;
  std::vector<double> levels;
  for (const size_t to : found.places) {
    const bool drifts = drift && to == values.size();
    const double level =
        drifts ? drift->before : median({values.data() + from, values.data() + to});
    if (from > 0) *trend.add_steps() = change_at(figure, from, levels.back(), level);
    levels.push_back(level);
    from = to;
  }
  if (drift) *trend.mutable_drift() = change_at(figure, drift->from, drift->before, drift->after);
  trend.set_level(drift ? drift->after : levels.back());
  for (const double level : levels)
    trend.set_worse_by(std::max(trend.worse_by(), share_worse(figure, level, trend.level())));
  trend.set_verdict(trend_verdict(trend));
  judge_latest_run(trend, values);
}

// What changed between one run and the next. Figures that stepped in one run share that.
class StepExplainer {
 public:
  explicit StepExplainer(Archive& archive) : archive_(archive) {}

  void explain(pb::Trend& trend, int number) {
    const auto& points = trend.figure().points();
    pb::Trend::Step& step = *trend.mutable_steps(number);
    const Changes* changes = changes_at(trend.figure(), step.index());
    if (changes == nullptr) {
      trend.add_notes(fmt::format("To see what changed at {1}: lockstep compare {0} {1}",
                                  points[static_cast<int>(step.index()) - 1].run_id(),
                                  step.run_id()));
      return;
    }
    // Where the figures leave the very run in doubt, a change of the inventory settles it.
    for (const size_t place : rivals_of(trend, number)) {
      if (!changes->inventory.empty()) break;
      const Changes* there = changes_at(trend.figure(), place);
      if (there == nullptr || there->inventory.empty()) continue;
      changes = there;
      step.set_index(place);
      step.set_run_id(points[static_cast<int>(place)].run_id());
    }
    step.mutable_changes()->Add(changes->inventory.begin(), changes->inventory.end());
    step.mutable_changes()->Add(changes->settings.begin(), changes->settings.end());
  }

 private:
  struct Changes {
    std::vector<pb::Change> inventory;
    std::vector<pb::Change> settings;
  };

  static std::vector<size_t> rivals_of(const pb::Trend& trend, int number) {
    const auto& points = trend.figure().points();
    const size_t from = number > 0 ? trend.steps(number - 1).index() : 0;
    const size_t to =
        number + 1 < trend.steps_size() ? trend.steps(number + 1).index() : points.size();
    std::vector<double> values;
    for (size_t at = from; at < to; ++at) values.push_back(points[static_cast<int>(at)].value());
    std::vector<size_t> places =
        rival_places(values, trend.steps(number).index() - from, trend.noise());
    for (size_t& place : places) place += from;
    return places;
  }

  // Null once too many have been read.
  const Changes* changes_at(const pb::FigureHistory& figure, size_t place) {
    const std::pair runs(figure.points(static_cast<int>(place) - 1).run_id(),
                         figure.points(static_cast<int>(place)).run_id());
    if (known_.contains(runs)) return &known_.at(runs);
    if (known_.size() == kMostExplainedSteps) return nullptr;
    const pb::Result before = archive_.get(runs.first);
    const pb::Result after = archive_.get(runs.second);
    return &(known_[runs] = {changed_inventory(before, after), changed_settings(before, after)});
  }

  Archive& archive_;
  std::map<std::pair<std::string, std::string>, Changes> known_;
};

void explain_steps(pb::Trends& trends, Archive& archive) {
  StepExplainer explainer(archive);
  for (pb::Trend& trend : *trends.mutable_trends()) {
    for (int number = trend.steps_size() - 1; number >= 0; --number)
      explainer.explain(trend, number);
  }
}

void label_trends(pb::Trends& trends) {
  std::vector<const pb::FigureHistory*> subjects;
  for (const pb::Trend& trend : trends.trends()) subjects.push_back(&trend.figure());
  int place = 0;
  for (std::string& label : labels_of(subjects))
    trends.mutable_trends(place++)->set_label(std::move(label));
}

}  // namespace

pb::Trends trends_in(pb::FigureHistories histories) {
  pb::Trends trends;
  for (pb::FigureHistory& figure : *histories.mutable_figures()) {
    pb::Trend trend;
    *trend.mutable_figure() = std::move(figure);
    if (trend.figure().unit() != "violations") leave_out_doubted(trend);
    if (trend.figure().points().empty()) continue;
    trend.figure().unit() == "violations" ? count_violations(trend) : find_levels(trend);
    note_missed_runs(trend);
    *trends.add_trends() = std::move(trend);
  }
  label_trends(trends);
  auto& all = *trends.mutable_trends();
  std::stable_sort(
      all.pointer_begin(), all.pointer_end(),
      [](const pb::Trend* a, const pb::Trend* b) { return shortfall_of(*a) > shortfall_of(*b); });
  return trends;
}

pb::Trends find_trends(Archive& archive, const pb::FigureQuery& query) {
  pb::Trends trends = trends_in(archive.figures(query));
  explain_steps(trends, archive);
  return trends;
}

double shortfall_of(const pb::Trend& trend) {
  const bool has_violated = trend.figure().unit() == "violations" && trend.level() > 0;
  if (has_violated || !trend.figure().missed().empty()) return HUGE_VAL;
  return std::max(trend.worse_by(), trend.latest_worse_by());
}

std::string trend_figure(const pb::FigureHistory& figure, double value) {
  return format_figure(figure.test(), figure.unit(), value);
}

bool is_too_short(const pb::Trend& trend) {
  return trend.steps().empty() && trend.figure().unit() != "violations" &&
         trend.figure().points_size() < kRunsToTell;
}

}  // namespace lockstep
