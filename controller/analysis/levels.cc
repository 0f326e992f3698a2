#include "controller/analysis/levels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/series.h"

namespace lockstep {
namespace {

constexpr size_t kMostPlateaus = 8;
// Neighbouring levels differ by this share of the higher, and by this many standard errors.
constexpr double kLeastChange = 0.15;
constexpr double kLeastStandardErrors = 5.5;
// Shorter points would mostly show the beat of a scheduler or a throttle.
constexpr double kShortestPointSeconds = 0.5;
constexpr size_t kShortestLevelPoints = 3;
constexpr int kMostLevelsInWords = 3;

// A series and the places where it is cut, its two ends among them.
class Segmentation {
 public:
  Segmentation(std::span<const double> rates, size_t shortest)
      : rates_(rates), shortest_(shortest), sums_(rates.size() + 1), cuts_{0, rates.size()} {
    std::partial_sum(rates.begin(), rates.end(), sums_.begin() + 1);
  }

  // Makes the cut that explains the most. False if there is no room for one.
  bool cut() {
    Cut best;
    for (size_t i = 1; i < cuts_.size(); ++i) {
      best = std::max(best, best_cut(cuts_[i - 1], cuts_[i]));
    }
    if (best.place == 0) return false;
    cuts_.insert(std::ranges::upper_bound(cuts_, best.place), best.place);
    return true;
  }

  // Takes away the least convincing cut. False if all are convincing.
  bool heal() {
    for (size_t i = 1; i + 1 < cuts_.size(); ++i) {
      cuts_[i] = best_cut(cuts_[i - 1], cuts_[i + 1]).place;
    }
    const double deviation = noise();
    size_t weakest = 0;
    double least = 1;
    for (size_t i = 1; i + 1 < cuts_.size(); ++i) {
      const double own = conviction(cuts_[i - 1], cuts_[i], cuts_[i + 1], deviation);
      if (own < least) std::tie(weakest, least) = std::pair(i, own);
    }
    if (weakest > 0) cuts_.erase(cuts_.begin() + static_cast<ptrdiff_t>(weakest));
    return weakest > 0;
  }

  std::vector<Plateau> plateaus() const {
    std::vector<Plateau> all;
    for (size_t i = 1; i < cuts_.size(); ++i) {
      all.push_back({cuts_[i - 1], cuts_[i], mean(cuts_[i - 1], cuts_[i])});
    }
    return all;
  }

 private:
  struct Cut {
    double squares_explained = -1;
    size_t place = 0;
    auto operator<=>(const Cut&) const = default;
  };

  double mean(size_t from, size_t to) const {
    return (sums_[to] - sums_[from]) / static_cast<double>(to - from);
  }

  // A difference of two means has the variance of one point over this.
  static double weight(size_t from, size_t place, size_t to) {
    return static_cast<double>((place - from) * (to - place)) / static_cast<double>(to - from);
  }

  Cut best_cut(size_t from, size_t to) const {
    Cut best;
    for (size_t place = from + shortest_; place + shortest_ <= to; ++place) {
      const double step = mean(from, place) - mean(place, to);
      best = std::max(best, {step * step * weight(from, place, to), place});
    }
    return best;
  }

  // The points' standard deviation about their own levels.
  double noise() const {
    double squares = 0;
    for (const Plateau& level : plateaus()) {
      for (size_t i = level.from; i < level.to; ++i)
        squares += std::pow(rates_[i] - level.value, 2);
    }
    return std::sqrt(squares /
                     std::max(1.0, static_cast<double>(rates_.size() + 1 - cuts_.size())));
  }

  // 1 or more for a real change. The medians must differ too, or one spike would make a level.
  double conviction(size_t from, size_t place, size_t to, double deviation) const {
    const auto change = [](double a, double b) {
      return a == b ? 0 : std::abs(a - b) / std::max(a, b) / kLeastChange;
    };
    const auto middle = [&](size_t first, size_t end) {
      const auto part = rates_.subspan(first, end - first);
      return median({part.begin(), part.end()});
    };
    const double errors = std::abs(mean(from, place) - mean(place, to)) *
                          std::sqrt(weight(from, place, to)) /
                          std::max(deviation, std::numeric_limits<double>::min());
    return std::min({change(mean(from, place), mean(place, to)),
                     change(middle(from, place), middle(place, to)),
                     errors / kLeastStandardErrors});
  }

  std::span<const double> rates_;
  size_t shortest_;
  std::vector<double> sums_;
  std::vector<size_t> cuts_;
};

struct RateOverTime {
  double from_s = 0;
  double step_s = 0;
  std::vector<double> rates;
};

// The timeline has at most 100 steps, so a long phase's series is the finer.
RateOverTime finest_rates(const pb::Measurement& measurement) {
  const pb::Series& series = measurement.series();
  const pb::Timeline& timeline = measurement.timeline();
  if (series.step_s() > 0 && series.step_s() < timeline.step_s()) {
    const auto& rates = measurement.unit() == "B/s" ? series.bytes_per_s() : series.ops_per_s();
    return {0, series.step_s(), {rates.begin(), rates.end()}};
  }
  return {0, timeline.step_s(), {timeline.values().begin(), timeline.values().end()}};
}

// The stretch in which all workers were issuing operations, in points that are long enough.
RateOverTime rates_at_full_load(const pb::Measurement& measurement, double buffered) {
  const RateOverTime all = finest_rates(measurement);
  if (all.rates.empty()) return {};
  const auto steps_in = [&](double seconds) { return std::max(0.0, seconds / all.step_s); };
  auto first = static_cast<size_t>(std::round(steps_in(measurement.timeline().last_start_s())));
  size_t end = std::min(all.rates.size(),
                        static_cast<size_t>(steps_in(measurement.timeline().wall_s()) + 0.01));
  for (; first < end && buffered > 0; ++first) buffered -= all.rates[first] * all.step_s;
  if (end > first)
    end = first + steps_before_flush(std::span(all.rates).subspan(first, end - first));
  const auto joined = static_cast<size_t>(std::ceil(steps_in(0.95 * kShortestPointSeconds)));
  RateOverTime load{
      static_cast<double>(first) * all.step_s, static_cast<double>(joined) * all.step_s, {}};
  for (; first + joined <= end; first += joined) {
    const auto steps = std::span(all.rates).subspan(first, joined);
    load.rates.push_back(std::reduce(steps.begin(), steps.end()) / static_cast<double>(joined));
  }
  return load;
}

std::string levels_in_words(const pb::Measurement& measurement) {
  const auto rate = [&](const pb::Level& level) {
    return format_value(level.value(), measurement.unit());
  };
  if (measurement.levels_size() > kMostLevelsInWords) {
    const auto [low, high] = std::ranges::minmax(measurement.levels(), {}, &pb::Level::value);
    return fmt::format("held {} levels from {} to {}, the last {}", measurement.levels_size(),
                       rate(low), rate(high), rate(*measurement.levels().rbegin()));
  }
  std::vector<std::string> parts;
  for (const pb::Level& level : measurement.levels()) {
    parts.push_back(
        parts.empty() ? "was " + rate(level)
                      : fmt::format("{} from {} on", rate(level), format_ns(level.from_s() * 1e9)));
  }
  return join(parts, ", then ");
}

}  // namespace

std::vector<Plateau> find_plateaus(std::span<const double> rates, size_t shortest) {
  if (rates.empty()) return {};
  // Too many cuts come first, since a burst in the middle shows only once both its ends are cut.
  Segmentation segmentation(rates, std::max<size_t>(shortest, 1));
  for (size_t cuts = 1; cuts < kMostPlateaus && segmentation.cut(); ++cuts) {
  }
  while (segmentation.heal()) {
  }
  return segmentation.plateaus();
}

void find_levels(pb::Measurement& measurement, double buffered) {
  if (!measurement.has_value() || !measurement.unit().ends_with("/s")) return;
  const RateOverTime load = rates_at_full_load(measurement, buffered);
  const std::vector<Plateau> plateaus = find_plateaus(load.rates, kShortestLevelPoints);
  if (plateaus.size() < 2) return;
  const auto instant = [&](size_t point) {
    if (point == load.rates.size()) return measurement.timeline().wall_s();
    return point == 0 ? 0 : load.from_s + (static_cast<double>(point) * load.step_s);
  };
  for (size_t i = 0; i < plateaus.size(); ++i) {
    // A point beside a change may be partly of the other level.
    auto points =
        std::span(load.rates).subspan(plateaus[i].from, plateaus[i].to - plateaus[i].from);
    if (i > 0) points = points.subspan(1);
    if (i + 1 < plateaus.size()) points = points.first(points.size() - 1);
    pb::Level& level = *measurement.add_levels();
    level.set_from_s(instant(plateaus[i].from));
    level.set_to_s(instant(plateaus[i].to));
    level.set_value(std::reduce(points.begin(), points.end()) / static_cast<double>(points.size()));
  }
}

void find_unsteady(pb::Measurement& measurement, double buffered) {
  find_levels(measurement, buffered);
  if (measurement.levels().empty()) return;
  add_finding(measurement, "levels", {{"levels", levels_in_words(measurement)}});
}

}  // namespace lockstep
