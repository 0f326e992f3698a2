#include "controller/analysis/steady.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "common/units.h"
#include "controller/analysis/findings.h"

namespace lockstep {
namespace {

constexpr size_t kRounds = 5;
constexpr double kMostRange = 0.2;
constexpr double kMostExcursion = 0.1;

std::span<const double> whole_points(const pb::Series& series) {
  if (series.step_s() <= 0) return {};
  const bool moves_bytes =
      std::ranges::any_of(series.bytes_per_s(), [](double r) { return r > 0; });
  const auto& rates = moves_bytes ? series.bytes_per_s() : series.ops_per_s();
  const auto whole = static_cast<size_t>((series.end_s() / series.step_s()) + 1e-6);
  return {rates.data(), std::min<size_t>(whole, rates.size())};
}

bool rounds_are_steady(std::span<const double> rounds) {
  const double mean = std::reduce(rounds.begin(), rounds.end()) / kRounds;
  double covariance = 0;
  double variance = 0;
  for (size_t round = 0; round < kRounds; ++round) {
    const double from_middle = static_cast<double>(round) - ((kRounds - 1) / 2.0);
    covariance += from_middle * rounds[round];
    variance += from_middle * from_middle;
  }
  const auto [least, most] = std::ranges::minmax(rounds);
  return mean > 0 && most - least <= kMostRange * mean &&
         std::abs(covariance / variance) * (kRounds - 1) <= kMostExcursion * mean;
}

}  // namespace

bool has_become_steady(const pb::Series& series) {
  const auto points = whole_points(series);
  return points.size() >= kRounds && rounds_are_steady(points.last(kRounds));
}

std::optional<Stretch> steady_stretch(const GroupRecord& record) {
  const auto series = record.series.find(std::nullopt);
  if (series == record.series.end()) return std::nullopt;
  const double step_s = series->second.step_s();
  const auto points = whole_points(series->second);
  for (size_t end = points.size(); end >= kRounds; --end) {
    if (!rounds_are_steady(points.first(end).last(kRounds))) continue;
    return Stretch{static_cast<double>(end - kRounds) * step_s, static_cast<double>(end) * step_s};
  }
  return std::nullopt;
}

void add_never_steady(pb::Measurement& measurement) {
  if (!measurement.has_value()) return;
  add_finding(measurement, "unsteady",
              fmt::format("in {} the rate never held for {} intervals in a row, so the figure is "
                          "the whole run's mean; raise --duration or --interval",
                          format_ns(measurement.window_s() * 1e9), kRounds));
}

}  // namespace lockstep
