#include "controller/compare/trend_text.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/compare/trend.h"
#include "controller/report/table.h"

namespace lockstep {
namespace {

constexpr size_t kTrendColumns = 60;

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
    line += kBars.at(std::lround((height - low) / std::max(high - low, 1e-9) * (kBars.size() - 1)));
  }
  const auto [least, most] =
      std::ranges::minmax_element(figure.points(), {}, &pb::FigureHistory::Point::value);
  return fmt::format("{}  {} to {}", line, trend_figure(figure, least->value()),
                     trend_figure(figure, most->value()));
}

std::string render_step(const pb::FigureHistory& figure, const pb::Trend::Step& step,
                        const char* verb, const char* when) {
  std::string text = fmt::format(
      "  {} {} {} {} run {} of {}: from {} to {}, which is {}.\n", verb,
      step.change() < 0 ? "down" : "up", format_share(std::abs(step.change())), when,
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

std::string render_trends(const pb::Trends& trends) {
  std::vector<std::string> parts;
  for (const pb::Trend& trend : trends.trends()) {
    const auto& points = trend.figure().points();
    std::string text = fmt::format(
        "{}: {}, {} to {}\n  {}\n", printable(trend.label()), counted(points.size(), "run"),
        printable(points.begin()->started().substr(0, 10)),
        printable(points.rbegin()->started().substr(0, 10)), printable(trend_line(trend.figure())));
    for (const pb::Trend::Step& step : trend.steps())
      text += render_step(trend.figure(), step, "Stepped", "at");
    if (trend.has_drift()) text += render_step(trend.figure(), trend.drift(), "Drifted", "since");
    text += "  " + printable(trend.verdict()) + "\n";
    for (const std::string& note : trend.notes()) text += "  " + printable(note) + "\n";
    parts.push_back(text);
  }
  return join(parts, "\n");
}

bool fails_gate(const pb::Trend& trend, double percent) {
  return shortfall_of(trend) * 100 > percent;
}

std::string render_trend_gate(const pb::Trends& trends, double percent) {
  std::map<std::string, size_t> failed;
  for (const pb::Trend& trend : trends.trends()) {
    if (!fails_gate(trend, percent)) continue;
    if (!trend.figure().missed().empty()) {
      ++failed["missing from the latest runs"];
    } else if (trend.figure().unit() == "violations") {
      ++failed["with violations in the latest run"];
    } else if (trend.worse_by() * 100 > percent) {
      ++failed[fmt::format("{} to a level that is worse by more than {:g}%",
                           trend.drift().worse() ? "drifted" : "stepped", percent)];
    } else {
      ++failed[fmt::format("worse by more than {:g}% in the latest run", percent)];
    }
  }
  std::vector<std::string> reasons;
  reasons.reserve(failed.size());
  for (const auto& [why, count] : failed) reasons.push_back(counted(count, "figure") + " " + why);
  std::string text =
      reasons.empty()
          ? fmt::format("\nPASS: no figure has become worse by more than {:g}%.\n", percent)
          : "\nFAIL: " + join(reasons, "; ") + ".\n";
  if (const auto unjudged = std::ranges::count_if(trends.trends(), is_too_short))
    text +=
        fmt::format("{} had too few runs to show a small change.\n", counted(unjudged, "figure"));
  return text;
}

}  // namespace lockstep
