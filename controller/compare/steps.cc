#include "controller/compare/steps.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "common/statistics.h"
#include "controller/compare/noise.h"

namespace lockstep {
namespace {

// Setting odd runs aside flatters the deviation, so this comes to about one in a thousand.
constexpr double kFalseStep = 0.0003;
constexpr size_t kShortestLevel = 2;
constexpr double kLeastStep = 0.03;
constexpr double kOutlierDeviations = 3.5;
constexpr size_t kNeighbours = 4;
constexpr size_t kMostSteps = 50;
// A place that fits worse by this many variances is a hundred times less likely.
constexpr double kRivalVariances = 9.2;
constexpr size_t kRivalReach = 3;

// One odd run gives way to its neighbours; two together are left as a level.
std::vector<double> without_outliers(const std::vector<double>& logs) {
  const double reach = kOutlierDeviations * std::max(scatter_of(logs), kLeastScatter);
  std::vector<double> calm(logs.size());
  for (size_t at = 0; at < logs.size(); ++at) {
    const size_t middle = std::clamp<size_t>(at, 1, logs.size() - 2);
    const auto [low, high] = std::minmax(logs[middle - 1], logs[middle + 1]);
    const double local = std::clamp(logs[middle], low, high);
    // Merely drawn in, it would make a level with any low neighbour.
    const auto from = logs.begin() + static_cast<ptrdiff_t>(at - std::min(at, kNeighbours));
    const auto to =
        logs.begin() + static_cast<ptrdiff_t>(std::min(at + kNeighbours + 1, logs.size()));
    calm[at] = std::abs(logs[at] - local) > reach ? median({from, to}) : logs[at];
  }
  return calm;
}

// Sums over any stretch of a series, each in constant time.
class Stretches {
 public:
  explicit Stretches(const std::vector<double>& values) {
    for (const double value : values) {
      const double offset = value - values[0];
      sums_.push_back(sums_.back() + offset);
      squares_.push_back(squares_.back() + (offset * offset));
    }
  }

  double mean(size_t from, size_t to) const {
    return (sums_[to] - sums_[from]) / static_cast<double>(to - from);
  }
  // About the stretch's own mean.
  double squares(size_t from, size_t to) const {
    return std::max(0.0,
                    squares_[to] - squares_[from] - (mean(from, to) * (sums_[to] - sums_[from])));
  }
  // How much of that two levels explain.
  double gain(size_t from, size_t at, size_t to) const {
    return squares(from, to) - squares(from, at) - squares(at, to);
  }
  std::optional<size_t> best_split(size_t from, size_t to) const {
    std::optional<size_t> best;
    double most = 0;
    for (size_t at = from + kShortestLevel; at + kShortestLevel <= to; ++at) {
      if (const double explained = gain(from, at, to); explained > most) {
        most = explained;
        best = at;
      }
    }
    return best;
  }

 private:
  std::vector<double> sums_ = {0};
  std::vector<double> squares_ = {0};
};

// Edges are where levels begin, with the series' end as the last.
using Edges = std::vector<size_t>;

double deviation_about(const Stretches& series, const Edges& edges) {
  double squares = 0;
  for (size_t level = 0; level + 1 < edges.size(); ++level) {
    squares += series.squares(edges[level], edges[level + 1]);
  }
  return std::sqrt(squares / static_cast<double>(edges.back() - (edges.size() - 1)));
}

// Too many edges, since a dip that recovers shows only once both of its edges are there.
Edges candidate_edges(const Stretches& series, size_t count) {
  Edges edges = {0, count};
  while (edges.size() - 2 < std::min(kMostSteps, std::max<size_t>(1, count / 5))) {
    std::optional<size_t> best;
    double most = 0;
    for (size_t level = 0; level + 1 < edges.size(); ++level) {
      const auto at = series.best_split(edges[level], edges[level + 1]);
      if (!at || series.gain(edges[level], *at, edges[level + 1]) <= most) continue;
      most = series.gain(edges[level], *at, edges[level + 1]);
      best = at;
    }
    if (!best) break;
    edges.insert(std::ranges::upper_bound(edges, *best), *best);
  }
  return edges;
}

// Drops the weakest edge if chance could have made it, and says whether it did.
bool drop_weakest_edge(const Stretches& series, Edges& edges) {
  const size_t count = edges.back();
  const auto strength = [&](size_t edge) {
    const double step =
        series.mean(edges[edge], edges[edge + 1]) - series.mean(edges[edge - 1], edges[edge]);
    return std::abs(step) < kLeastStep ? 0
                                       : series.gain(edges[edge - 1], edges[edge], edges[edge + 1]);
  };
  size_t weakest = 1;
  for (size_t edge = 2; edge + 1 < edges.size(); ++edge) {
    if (strength(edge) < strength(weakest)) weakest = edge;
  }
  // Each edge was chosen among all places, and so were the others, which flatters the deviation.
  const auto steps = static_cast<double>(edges.size() - 2);
  const double degrees = std::max(1.0, static_cast<double>(count) - (3 * steps) + 1);
  const double needed = t_exceeded(degrees, kFalseStep / (2 * steps * static_cast<double>(count)));
  const double deviation = std::max(deviation_about(series, edges), kLeastScatter);
  if (std::sqrt(strength(weakest)) > needed * deviation) return false;
  edges.erase(edges.begin() + static_cast<ptrdiff_t>(weakest));
  for (size_t edge = std::max<size_t>(weakest - 1, 1); edge <= weakest && edge + 1 < edges.size();
       ++edge) {
    edges[edge] = series.best_split(edges[edge - 1], edges[edge + 1]).value_or(edges[edge]);
  }
  return true;
}

}  // namespace

Steps find_steps(std::span<const double> values) {
  if (values.size() < 2 * kShortestLevel) return {};
  const Stretches series(calm_logarithms(values));
  Edges edges = candidate_edges(series, values.size());
  while (edges.size() > 2 && drop_weakest_edge(series, edges)) {
  }
  return {{edges.begin() + 1, edges.end() - 1}, deviation_about(series, edges)};
}

std::vector<double> calm_logarithms(std::span<const double> values) {
  std::vector<double> logs;
  for (const double value : values) logs.push_back(std::log(value));
  return logs.size() < 3 ? logs : without_outliers(logs);
}

std::vector<size_t> rival_places(std::span<const double> values, size_t place, double noise) {
  std::vector<double> logs;
  for (const double value : values) logs.push_back(std::log(value));
  const Stretches series(logs);
  const auto gain = [&](size_t at) { return series.gain(0, at, logs.size()); };
  const double least = gain(place) - (kRivalVariances * noise * noise);
  std::vector<size_t> rivals;
  for (size_t at = place - std::min(place - 1, kRivalReach);
       at <= place + kRivalReach && at < logs.size(); ++at) {
    if (at != place && gain(at) >= least) rivals.push_back(at);
  }
  std::ranges::sort(rivals, std::greater(), gain);
  return rivals;
}

}  // namespace lockstep
