#include "controller/report/grid.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/text.h"
#include "common/units.h"
#include "controller/report/summary.h"
#include "controller/report/table.h"

namespace lockstep {
namespace {

const pb::Measurement* best_of(const Measurements& sweep) {
  const pb::Measurement& best = best_measurement(sweep);
  return best.has_value() ? &best : nullptr;
}

std::string grid_cell(const pb::Measurement& measurement, const pb::Measurement* best) {
  return fmt::format("{}{}{}", &measurement == best ? "* " : "", format_headline(measurement),
                     measurement.findings().empty() ? " " : "!");
}

// In the order of first appearance.
std::vector<std::string> distinct_values(const Measurements& sweep, const std::string& name) {
  std::vector<std::string> values;
  for (const pb::Measurement* measurement : sweep) {
    const std::string value = format_param(*measurement, name);
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
  return values;
}

std::string one_axis(const Measurements& sweep, const std::string& axis,
                     const pb::Measurement* best) {
  Table table({printable(axis), "result ", "offered", "spread", "operations", "median", "p99", ""});
  for (const pb::Measurement* point : sweep) {
    const bool timed = point->has_latency_ns();
    table.add({format_param(*point, axis), grid_cell(*point, best),
               point->has_offered() ? format_figure(*point, point->offered()) : "",
               point->has_repeats() ? format_share(point->repeats().spread()) : "",
               point->unit() == "B/s" && point->has_ops_per_s()
                   ? format_value(point->ops_per_s(), "op/s")
                   : "",
               timed && point->unit() != "ns" ? format_ns(point->latency_ns().p50()) : "",
               timed ? format_ns(point->latency_ns().p99()) : "",
               printable(join({point->marks().begin(), point->marks().end()}, ", "))});
  }
  return table.render("  ");
}

// The axis with the fewest values goes across, so that the grid fits a terminal.
std::string several_axes(const Measurements& sweep, std::vector<std::string> axes,
                         const pb::Measurement* best) {
  std::map<std::string, std::vector<std::string>> values;
  for (const std::string& axis : axes) values[axis] = distinct_values(sweep, axis);
  const std::string across = *std::ranges::min_element(
      axes.rbegin(), axes.rend(), {}, [&](const std::string& axis) { return values[axis].size(); });
  std::erase(axes, across);
  const std::vector<std::string>& columns = values[across];

  std::vector<std::vector<std::string>> rows;
  std::map<std::vector<std::string>, size_t> row_of;
  for (const pb::Measurement* point : sweep) {
    std::vector<std::string> key;
    key.reserve(axes.size());
    for (const std::string& axis : axes) key.push_back(format_param(*point, axis));
    const auto [place, added] = row_of.emplace(key, rows.size());
    if (added) rows.emplace_back(key).resize(axes.size() + columns.size());
    const size_t column =
        std::ranges::find(columns, format_param(*point, across)) - columns.begin();
    rows[place->second][axes.size() + column] = grid_cell(*point, best);
  }
  std::vector<std::string> headings;
  std::ranges::transform(axes, std::back_inserter(headings), printable);
  for (const std::string& column : columns) {
    headings.push_back(fmt::format("{} {} ", printable(across), column));
  }
  Table table(headings, axes.size());
  for (auto& row : rows) table.add(std::move(row));
  return table.render("  ");
}

}  // namespace

bool is_sweep(const std::vector<std::string>& varying) {
  return std::ranges::any_of(varying, [](const std::string& name) {
    return name != "case" && name != "company" && name != "name";
  });
}

std::string render_grid(const Measurements& sweep) {
  const std::vector<std::string> axes = varying_params(sweep);
  const pb::Measurement* best = best_of(sweep);
  std::string text = printable(sweep[0]->test()) + "\n";
  text += axes.size() == 1 ? one_axis(sweep, axes[0], best) : several_axes(sweep, axes, best);
  if (best == nullptr) return text;
  const bool doubts =
      std::ranges::any_of(sweep, [](auto* point) { return point->findings_size() > 0; });
  return text + fmt::format("  * best: {} at {}{}\n", format_headline(*best),
                            describe_params(*best, axes), doubts ? "    ! has findings" : "");
}

}  // namespace lockstep
