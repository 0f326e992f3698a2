#include "controller/compare/drift.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "controller/compare/noise.h"

namespace lockstep {
namespace {

constexpr size_t kShortestDrift = 6;
// The latest values alone are looked at, which bounds the work.
constexpr size_t kLongestDrift = 400;
constexpr double kLeastDrift = 0.05;
// The chance of a drift each way in ten flat values. More values have more places for one to begin,
// and share it.
constexpr double kFalseDrift = 0.001;
// What each further step must gain, in the units of Akaike's criterion.
constexpr double kCostOfAStep = 6;

// A least-squares line that is flat up to a place.
struct Hinge {
  size_t place = 0;
  double level = 0;
  double slope = 0;
  // What the slope explains of the squares about the mean.
  double explained = 0;
};

Hinge best_hinge(std::span<const double> logs) {
  const auto count = static_cast<double>(logs.size());
  const double mean = std::reduce(logs.begin(), logs.end()) / count;
  Hinge best;
  for (size_t place = 0; place + kShortestDrift <= logs.size(); ++place) {
    double sum = 0;
    double squares = 0;
    double products = 0;
    for (size_t at = place; at < logs.size(); ++at) {
      const auto runs = static_cast<double>(at - place);
      sum += runs;
      squares += runs * runs;
      products += runs * (logs[at] - mean);
    }
    const double slope = products / (squares - (sum * sum / count));
    if (slope * products > best.explained)
      best = {place, mean - (slope * sum / count), slope, slope * products};
  }
  return best;
}

}  // namespace

std::optional<Drift> find_drift(std::span<const double> values, const Steps& steps) {
  const std::vector<double> all = calm_logarithms(values);
  std::vector<size_t> edges = {all.size() - std::min(all.size(), kLongestDrift)};
  std::ranges::copy_if(steps.places, std::back_inserter(edges),
                       [first = edges[0]](size_t place) { return place > first; });
  edges.push_back(all.size());
  std::optional<Drift> best;
  double best_gain = 0;
  double stepped_squares = 0;
  for (size_t level = edges.size() - 1; level-- > 0;) {
    const std::span<const double> logs = std::span(all).subspan(edges[level]);
    stepped_squares += squares_about_mean(logs.first(edges[level + 1] - edges[level]));
    if (logs.size() <= kShortestDrift + 1) continue;
    const auto count = static_cast<double>(logs.size());
    const Hinge hinge = best_hinge(logs);
    const double least = count * kLeastScatter * kLeastScatter;
    const double squares = std::max(squares_about_mean(logs) - hinge.explained, least);
    const double noise = std::sqrt(squares / (count - 2));
    const double change = hinge.slope * static_cast<double>(logs.size() - 1 - hinge.place);
    const double needed = t_exceeded(count - 2, kFalseDrift * std::min(1.0, 10 / count));
    if (std::abs(change) < kLeastDrift || std::sqrt(hinge.explained) < needed * noise) continue;
    // A drift has a place and a size, as one step has.
    const auto steps_replaced = static_cast<double>(edges.size() - 2 - level);
    const double gain = (count * std::log(std::max(stepped_squares, least) / squares)) +
                        (kCostOfAStep * (steps_replaced - 1));
    if (best ? gain <= best_gain : gain <= 0 && steps_replaced > 0) continue;
    best_gain = gain;
    best = {edges[level], edges[level] + hinge.place, std::exp(hinge.level),
            std::exp(hinge.level + change), noise};
  }
  return best;
}

}  // namespace lockstep
