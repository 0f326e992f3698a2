#include "controller/compare/trend.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <list>
#include <map>
#include <set>

#include "common/error.h"
#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/compare/differences.h"
#include "controller/compare/steps.h"
#include "controller/report/params.h"
#include "controller/report/table.h"

namespace lockstep {
namespace {

// With fewer runs, only a step far beyond their noise shows.
constexpr int kRunsToTell = 8;
// Each costs the reading of two results.
constexpr size_t kMostExplainedSteps = 30;
constexpr size_t kTrendColumns = 60;

std::string trend_figure(const pb::FigureHistory& figure, double value) {
  return format_figure(figure.test(), figure.unit(), value);
}

double share_worse(const pb::FigureHistory& figure, double before, double after) {
  return (figure.unit() == "ns" ? after - before : before - after) / before;
}

void leave_out_doubted(pb::Trend& trend) {
  auto& points = *trend.mutable_figure()->mutable_points();
  const auto erase = [&](const auto& unwanted) {
    const int before = points.size();
    points.erase(std::remove_if(points.begin(), points.end(), unwanted), points.end());
    return static_cast<size_t>(before - points.size());
  };
  if (const size_t empty = erase([](const auto& point) { return !(point.value() > 0); })) {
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
                                counted(erase(doubted), "run"), code));
  }
}

void note_mixed_targets(pb::Trend& trend) {
  std::set<std::string> targets;
  for (const auto& point : trend.figure().points()) targets.insert(point.target());
  targets.erase("");
  if (targets.size() < 2) return;
  trend.add_notes(
      fmt::format("These runs have different targets ({}); choose one by a label or a search.",
                  name_some({targets.begin(), targets.end()})));
}

std::string trend_verdict(const pb::Trend& trend) {
  const pb::FigureHistory& figure = trend.figure();
  const std::string level = trend_figure(figure, trend.level());
  if (trend.steps().empty()) {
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

void find_levels(pb::Trend& trend) {
  const pb::FigureHistory& figure = trend.figure();
  std::vector<double> values;
  for (const auto& point : figure.points()) values.push_back(point.value());
  Steps found = find_steps(values);
  trend.set_noise(found.noise);
  found.places.push_back(values.size());
  size_t from = 0;
  for (const size_t to : found.places) {
    const double level = median({values.data() + from, values.data() + to});
    if (from > 0) {
      pb::Trend::Step& step = *trend.add_steps();
      step.set_run_id(figure.points(static_cast<int>(from)).run_id());
      step.set_index(from);
      step.set_before(trend.level());
      step.set_after(level);
      step.set_change((level / step.before()) - 1);
      step.set_worse(share_worse(figure, step.before(), level) > 0);
    }
    trend.set_level(level);
    from = to;
  }
  for (const pb::Trend::Step& step : trend.steps()) {
    trend.set_worse_by(
        std::max(trend.worse_by(), share_worse(figure, step.before(), trend.level())));
  }
  trend.set_verdict(trend_verdict(trend));
  const double latest = share_worse(figure, trend.level(), values.back());
  if (figure.points_size() >= kRunsToTell && latest > std::max(0.05, 4 * found.noise)) {
    trend.add_notes(fmt::format("The latest run is {} worse; the next will tell if that is a step.",
                                format_share(latest)));
  }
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
  std::list<pb::Measurement> subjects;
  std::map<std::string, Measurements> by_test;
  for (const pb::Trend& trend : trends.trends()) {
    *subjects.emplace_back().mutable_params() = trend.figure().params();
    by_test[trend.figure().test()].push_back(&subjects.back());
  }
  std::map<std::string, std::vector<std::string>> varying;
  for (const auto& [test, all] : by_test) varying[test] = varying_params(all);
  auto subject = subjects.begin();
  for (pb::Trend& trend : *trends.mutable_trends()) {
    const std::string& test = trend.figure().test();
    const std::string params = describe_params(*subject++, varying.at(test));
    trend.set_label(params.empty() ? test : test + " (" + params + ")");
  }
}

// From the lowest of its columns to the highest, over a fifth of the figure at least.
std::string trend_line(const pb::FigureHistory& figure) {
  constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto count = static_cast<size_t>(figure.points_size());
  std::vector<std::vector<double>> columns(std::min(count, kTrendColumns));
  for (size_t at = 0; at < count; ++at) {
    columns[at * columns.size() / count].push_back(figure.points(static_cast<int>(at)).value());
  }
  std::vector<double> heights;
  std::ranges::transform(columns, std::back_inserter(heights), median);
  const double high = std::ranges::max(heights);
  const double low = std::min(std::ranges::min(heights), 0.8 * high);
  std::string line;
  for (const double height : heights) {
    line += kBars.at(std::lround((height - low) / (high - low) * (kBars.size() - 1)));
  }
  const auto [least, most] =
      std::ranges::minmax_element(figure.points(), {}, &pb::FigureHistory::Point::value);
  return fmt::format("{}  {} to {}", line, trend_figure(figure, least->value()),
                     trend_figure(figure, most->value()));
}

std::string render_step(const pb::FigureHistory& figure, const pb::Trend::Step& step) {
  std::string text = fmt::format(
      "  Stepped {} {} at run {} of {}: from {} to {}, which is {}.\n",
      step.change() < 0 ? "down" : "up", format_share(std::abs(step.change())),
      printable(step.run_id()), printable(figure.points(static_cast<int>(step.index())).started()),
      printable(trend_figure(figure, step.before())), printable(trend_figure(figure, step.after())),
      step.worse() ? "worse" : "better");
  if (step.changes().empty()) return text;
  Table table({"changed then", "old", "new", "for"}, 4);
  for (const pb::Change& change : step.changes()) {
    table.add({printable(change.what()), printable(change.before()), printable(change.after()),
               printable(name_some({change.where().begin(), change.where().end()}))});
  }
  return text + table.render("    ");
}

}  // namespace

pb::Trends find_trends(Archive& archive, const pb::FigureQuery& query) {
  pb::FigureHistories histories = archive.figures(query);
  pb::Trends trends;
  for (pb::FigureHistory& figure : *histories.mutable_figures()) {
    pb::Trend trend;
    *trend.mutable_figure() = std::move(figure);
    leave_out_doubted(trend);
    if (trend.figure().points().empty()) continue;
    note_mixed_targets(trend);
    find_levels(trend);
    *trends.add_trends() = std::move(trend);
  }
  label_trends(trends);
  auto& all = *trends.mutable_trends();
  std::stable_sort(
      all.pointer_begin(), all.pointer_end(),
      [](const pb::Trend* a, const pb::Trend* b) { return a->worse_by() > b->worse_by(); });
  explain_steps(trends, archive);
  return trends;
}

bool is_too_short(const pb::Trend& trend) {
  return trend.steps().empty() && trend.figure().points_size() < kRunsToTell;
}

std::string render_trends(const pb::Trends& trends) {
  std::vector<std::string> parts;
  for (const pb::Trend& trend : trends.trends()) {
    const auto& points = trend.figure().points();
    std::string text = fmt::format(
        "{}: {}, {} to {}\n  {}\n", printable(trend.label()), counted(points.size(), "run"),
        printable(points.begin()->started().substr(0, 10)),
        printable(points.rbegin()->started().substr(0, 10)), printable(trend_line(trend.figure())));
    for (const pb::Trend::Step& step : trend.steps()) text += render_step(trend.figure(), step);
    text += "  " + printable(trend.verdict()) + "\n";
    for (const std::string& note : trend.notes()) text += "  " + printable(note) + "\n";
    parts.push_back(text);
  }
  return join(parts, "\n");
}

}  // namespace lockstep
