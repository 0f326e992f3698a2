#include "controller/report/pivot.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "controller/report/params.h"

namespace lockstep {
namespace {

// Beyond this many measurements, their own details would bury the sweep.
constexpr size_t kMostDetailedMeasurements = 4;
// A ring of 10,000 hosts has as many pairs, and its matrix would take gigabytes.
constexpr size_t kMostCells = size_t{1} << 20;

// The multiple that the HTML report gives an axis with that largest value. A rate in bits is held
// in bytes.
std::pair<double, std::string> multiple_for(double largest, const std::string& unit) {
  const bool is_binary = unit == "B" || unit == "B/s";
  std::vector<std::string> names = {"", "k", "M", "G", "T", "P"};
  if (is_binary) names = {"", "Ki", "Mi", "Gi", "Ti", "Pi"};
  for (std::string& name : names) name += unit;
  if (unit == "ns") names = {"ns", "µs", "ms", "s"};
  const double step = is_binary ? 1024 : 1000;
  double divisor = unit == "bit/s" ? 1.0 / 8 : 1;
  size_t power = 0;
  for (; largest >= divisor * step && power + 1 < names.size(); ++power) divisor *= step;
  return {divisor, names[power]};
}

std::string shown_unit(const pb::Measurement& m) {
  return m.unit() == "B/s" && family_name(m.test()) == "net" ? "bit/s" : m.unit();
}

// Gathers figures by row and column, which keep the order of their first appearance.
class PivotBuilder {
 public:
  void add(const Sheet::Cell& row, const std::string& column, double value) {
    if (!std::isfinite(value)) return;
    const size_t down = rows_.try_emplace(row, rows_.size()).first->second;
    const size_t across = columns_.try_emplace(column, columns_.size() + 1).first->second;
    values_[{down, across}] = value;
    largest_ = std::max(largest_, value);
  }

  // Adds nothing where there is only one figure, or too many cells.
  void finish(std::vector<Pivot>& pivots, const std::string& title, const std::string& corner,
              const std::string& unit) const {
    if (values_.size() < 2 || rows_.size() * columns_.size() > kMostCells) return;
    const auto [divisor, multiple] = multiple_for(largest_, unit);
    Pivot pivot{.title = title, .unit = multiple, .lower_is_better = unit == "ns"};
    Sheet& sheet = pivot.sheet;
    sheet.headers.resize(columns_.size() + 1, corner);
    sheet.rows.resize(rows_.size(), Sheet::Row(sheet.headers.size()));
    for (const auto& [name, across] : columns_) {
      sheet.headers[across] = name.empty() ? multiple : name;
    }
    for (const auto& [cell, down] : rows_) sheet.rows[down][0] = cell;
    for (const auto& [place, value] : values_) {
      sheet.rows[place.first][place.second] = value / divisor;
    }
    if (const auto* least = std::get_if<double>(&rows_.begin()->first)) {
      std::ranges::sort(sheet.rows);
      pivot.numeric = true;
      pivot.logarithmic = *least >= 1 && std::get<double>(sheet.rows.back()[0]) >= 16 * *least;
    }
    pivots.push_back(std::move(pivot));
  }

 private:
  std::map<Sheet::Cell, size_t> rows_;
  std::map<std::string, size_t> columns_;
  std::map<std::pair<size_t, size_t>, double> values_;
  double largest_ = 0;
};

// The numeric parameter with the most values; empty if none varies.
std::string widest_axis(const Measurements& group, const std::vector<std::string>& varying) {
  std::string widest;
  size_t most = 1;
  for (const std::string& name : varying) {
    std::set<double> values;
    const bool numeric = std::ranges::all_of(group, [&](const pb::Measurement* m) {
      const auto found = m->params().find(name);
      if (found == m->params().end() || !found->second.has_number_value()) return false;
      values.insert(found->second.number_value());
      return true;
    });
    if (!numeric || values.size() <= most) continue;
    widest = name;
    most = values.size();
  }
  return widest;
}

void add_sweep_pivot(std::vector<Pivot>& pivots, const Measurements& group,
                     std::vector<std::string> varying) {
  const std::string axis = widest_axis(group, varying);
  std::erase(varying, axis);
  const std::string& unit = group[0]->unit();
  PivotBuilder builder;
  for (const pb::Measurement* m : group) {
    if (!m->has_value() || m->unit() != unit) continue;
    const std::string others = describe_params(*m, varying);
    if (axis.empty()) {
      builder.add(others, "", m->value());
    } else {
      builder.add(m->params().at(axis).number_value(), others, m->value());
    }
  }
  builder.finish(pivots, group[0]->test(), param_is_bytes(axis) ? axis + " (B)" : axis,
                 shown_unit(*group[0]));
}

void add_detail_pivots(std::vector<Pivot>& pivots, const pb::Measurement& m,
                       const std::string& title) {
  PivotBuilder curve;
  for (int i = 0; i < std::min(m.curve().x_size(), m.curve().y_size()); ++i) {
    curve.add(m.curve().x(i), m.curve().y_name(), m.curve().y(i));
  }
  curve.finish(pivots, title, m.curve().x_name() + " (" + m.curve().x_unit() + ")",
               m.curve().y_unit());

  PivotBuilder matrix;
  for (const pb::PairFigure& pair : m.pairs()) {
    if (pair.has_value()) matrix.add(pair.from(), "to " + pair.to(), pair.value());
  }
  matrix.finish(pivots, title + " by pair", "from", shown_unit(m));

  PivotBuilder hosts;
  for (const pb::HostFigure& host : m.hosts()) {
    if (host.has_value()) hosts.add(host.name(), "", host.value());
  }
  hosts.finish(pivots, title + " by host", "host", shown_unit(m));

  PivotBuilder timeline;
  for (int step = 0; step < m.timeline().values_size(); ++step) {
    timeline.add((step + 0.5) * m.timeline().step_s(), "", m.timeline().values(step));
  }
  timeline.finish(pivots, title + " over time", "seconds",
                  lower_is_better(m) ? "op/s" : shown_unit(m));
}

}  // namespace

std::vector<Pivot> pivots_of(const Measurements& group) {
  const std::vector<std::string> varying = varying_params(group);
  std::vector<Pivot> pivots;
  add_sweep_pivot(pivots, group, varying);
  if (group.size() > kMostDetailedMeasurements) return pivots;
  for (const pb::Measurement* m : group) {
    add_detail_pivots(pivots, *m,
                      varying.empty() ? group[0]->test()
                                      : group[0]->test() + ", " + describe_params(*m, varying));
  }
  return pivots;
}

}  // namespace lockstep
