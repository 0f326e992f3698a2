#include "controller/compare/noise.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <vector>

#include "common/statistics.h"

namespace lockstep {
namespace {

// That chance makes a comparison's worst figure look worse beyond its noise.
constexpr double kFalseAlarm = 0.0025;
// A few runs can agree by luck, so each estimate takes in one more that is this far off.
constexpr double kPriorDeviation = 0.02;
// The median of normal values varies up to this much more than their mean.
constexpr double kMedianPenalty = 1.2;
// The median of a normal value's distance from its centre, in standard deviations.
constexpr double kMedianDistance = 0.6745;
constexpr size_t kLeastPastRuns = 8;
constexpr size_t kLeastIntervals = 6;
constexpr size_t kMostBatches = 10;
constexpr size_t kLeastPeers = 6;
// Intervals that differ by more show a fault, and not noise.
constexpr double kMostIntervalRatio = 1.25;
// Such a time is mostly that of waking a thread, which depends on where the kernel put it, and
// stays the same throughout a run.
constexpr double kWakeUpRatio = 1.75;
// One lost turn on a CPU, or one commit of a journal, decides a short run.
constexpr double kUsualStallSeconds = 0.02;
constexpr double kLeastWakeUpNs = 1e3;
constexpr double kMostWakeUpNs = 1e6;

// Of the logarithm of the two figures' ratio.
struct Estimate {
  double error = 0;
  double degrees = 0;
  std::string source;
  Noise::Cure cure = Noise::Cure::kRepeats;
};

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

std::vector<double> logarithms(std::span<const double> values) {
  std::vector<double> logs;
  for (const double value : values) {
    if (value > 0 && std::isfinite(value)) logs.push_back(std::log(value));
  }
  return logs;
}

std::optional<Estimate> from_repeats(const pb::Measurement& before, const pb::Measurement& after) {
  double squares = 0;
  double degrees = 0;
  double weight = 0;
  for (const pb::Measurement* side : {&before, &after}) {
    const auto& values = side->repeats().values();
    const std::vector<double> logs =
        logarithms({values.data(), static_cast<size_t>(values.size())});
    const double runs = std::max(1.0, static_cast<double>(logs.size()));
    if (runs > 1) squares += squares_about_mean(logs);
    degrees += runs - 1;
    weight += (runs > 2 ? kMedianPenalty * kMedianPenalty : 1) / runs;
  }
  if (degrees == 0) return std::nullopt;
  return Estimate{deviation_with_prior(squares, degrees) * std::sqrt(weight), degrees + 1,
                  "repeats", Noise::Cure::kQuiet};
}

std::optional<Estimate> from_history(std::span<const double> past) {
  const std::vector<double> logs = logarithms(past);
  if (logs.size() < kLeastPastRuns) return std::nullopt;
  // A difference far beyond the rest is a step or a fault, which must not excuse the next one.
  const double most = 5 * std::max(scatter_of(logs), kPriorDeviation);
  double squares = 0;
  double differences = 0;
  for (size_t at = 1; at < logs.size(); ++at) {
    const double difference = logs[at] - logs[at - 1];
    if (std::abs(difference) > most) continue;
    squares += difference * difference / 2;
    ++differences;
  }
  // Neighbouring differences share a run.
  return Estimate{deviation_with_prior(squares, differences) * std::sqrt(2),
                  (differences * 2 / 3) + 1, "history", Noise::Cure::kQuiet};
}

// The rate in each whole interval. None where a flush leaves them empty.
std::span<const double> whole_intervals(const pb::Measurement& m) {
  const auto& rates = m.unit() == "B/s" ? m.series().bytes_per_s() : m.series().ops_per_s();
  if (m.unit() == "ns" || rates.size() < 2 || rates[rates.size() - 2] <= 0) return {};
  return {rates.data(), static_cast<size_t>(rates.size() - 1)};
}

// Like parts of the runs are set against each other, so a burst that both have is no noise.
std::optional<Estimate> from_intervals(const pb::Measurement& before,
                                       const pb::Measurement& after) {
  const std::array sides = {whole_intervals(before), whole_intervals(after)};
  const size_t batches = std::min({sides[0].size(), sides[1].size(), kMostBatches});
  if (batches < kLeastIntervals) return std::nullopt;
  const auto share = [&](std::span<const double> rates, size_t batch) {
    const size_t first = batch * rates.size() / batches;
    const size_t end = (batch + 1) * rates.size() / batches;
    return mean_of(rates.subspan(first, end - first)) / mean_of(rates);
  };
  std::vector<double> differences(batches);
  for (size_t batch = 0; batch < batches; ++batch) {
    differences[batch] = share(sides[1], batch) - share(sides[0], batch);
  }
  const auto count = static_cast<double>(batches);
  const double deviation = deviation_with_prior(squares_about_mean(differences), count - 1);
  if (!std::isfinite(deviation)) return std::nullopt;
  return Estimate{deviation / std::sqrt(count), count, "intervals"};
}

Noise noise_of(const Estimate& estimate, size_t figures) {
  const double chance = kFalseAlarm / static_cast<double>(std::max<size_t>(figures, 1));
  return {std::exp(t_exceeded(estimate.degrees, chance) * estimate.error), estimate.source,
          estimate.cure};
}

std::optional<Noise> noise_of_short_run(const pb::Measurement& before,
                                        const pb::Measurement& after) {
  const double window = std::min(before.window_s(), after.window_s());
  const bool is_short = std::ranges::count(before.findings(), "short-run", &pb::Finding::code) +
                            std::ranges::count(after.findings(), "short-run", &pb::Finding::code) >
                        0;
  if (!is_short || !(window > 0) || kUsualStallSeconds / window < 2 * kPriorDeviation)
    return std::nullopt;
  return Noise{std::min(1 + (kUsualStallSeconds / window), kWakeUpRatio),
               "usual for so short a run", Noise::Cure::kLongerRun};
}

std::optional<Noise> noise_by_chance(const pb::Measurement& before, const pb::Measurement& after,
                                     std::span<const double> past, size_t figures) {
  const auto repeats = from_repeats(before, after);
  const auto history = from_history(past);
  if (history && (!repeats || history->error > repeats->error)) return noise_of(*history, figures);
  if (repeats) return noise_of(*repeats, figures);
  if (before.unit() == "ns" && before.value() >= kLeastWakeUpNs && before.value() < kMostWakeUpNs) {
    return Noise{kWakeUpRatio, "usual for microseconds", Noise::Cure::kNone};
  }
  if (auto noise = noise_of_short_run(before, after)) return noise;
  const auto intervals = from_intervals(before, after);
  if (!intervals) return std::nullopt;
  Noise noise = noise_of(*intervals, figures);
  noise.ratio = std::min(noise.ratio, kMostIntervalRatio);
  return noise;
}

}  // namespace

double squares_about_mean(std::span<const double> values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares;
}

double deviation_with_prior(double squares, double degrees) {
  return std::sqrt((squares + (kPriorDeviation * kPriorDeviation)) / (degrees + 1));
}

double t_exceeded(double degrees, double chance) {
  return -boost::math::quantile(boost::math::students_t(degrees), chance);
}

double scatter_of(std::span<const double> values) {
  std::vector<double> distances;
  for (size_t at = 1; at < values.size(); ++at) {
    distances.push_back(std::abs(values[at] - values[at - 1]));
  }
  return median(distances) / kMedianDistance / std::sqrt(2);
}

std::optional<Noise> noise_between(const pb::Measurement& before, const pb::Measurement& after,
                                   std::span<const double> past, size_t figures) {
  std::optional<Noise> noise = noise_by_chance(before, after, past, figures);
  if (!(before.value() > 0)) return noise;
  const double blur = 1 + ((before.value_error() + after.value_error()) / before.value());
  // With nothing else known, an error of measurement bounds the noise only from below.
  if (blur > (noise ? noise->ratio : 1 + (2 * kPriorDeviation)))
    return Noise{blur, "clock error", Noise::Cure::kLongerRun};
  return noise;
}

std::optional<Noise> noise_among(std::span<const double> changes) {
  if (changes.size() < kLeastPeers) return std::nullopt;
  const double centre = median({changes.begin(), changes.end()});
  std::vector<double> distances;
  for (const double change : changes) distances.push_back(std::abs(change - centre));
  const double deviation = std::max(median(distances) / kMedianDistance, kPriorDeviation / 2);
  return noise_of({deviation, static_cast<double>(changes.size()) / 2, "other pairs"},
                  changes.size());
}

}  // namespace lockstep
