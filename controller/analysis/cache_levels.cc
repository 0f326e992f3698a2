#include "controller/analysis/cache_levels.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

// A plateau rises by less than this over at least an octave.
constexpr double kPlateauRise = 1.25;
// A smaller step between plateaus is a TLB running out, not a cache.
constexpr double kLevelStep = 2;

// Each level's latency, the memory's last.
std::vector<double> plateau_latencies(std::span<const double> bytes,
                                      const std::vector<double>& ns) {
  std::vector<double> plateaus;
  for (size_t first = 0; first < ns.size();) {
    size_t last = first;
    while (last + 1 < ns.size() && ns[last + 1] <= kPlateauRise * ns[first]) ++last;
    if (bytes[last] < 1.95 * bytes[first]) {
      ++first;
      continue;
    }
    const double level_ns = ns[(first + last + 1) / 2];
    if (plateaus.empty() || level_ns >= kLevelStep * plateaus.back()) plateaus.push_back(level_ns);
    first = last + 1;
  }
  // The curve may end while still climbing out of the last cache.
  if (plateaus.empty() || ns.back() >= 1.5 * kLevelStep * plateaus.back()) {
    plateaus.push_back(ns.back());
  }
  return plateaus;
}

}  // namespace

CacheHierarchy infer_caches(std::span<const double> bytes, std::span<const double> latency_ns) {
  if (bytes.empty() || bytes.size() != latency_ns.size()) return {};
  // A larger set is never truly faster, so a point above a later one was disturbed.
  std::vector<double> ns(latency_ns.begin(), latency_ns.end());
  for (size_t i = ns.size() - 1; i > 0; --i) ns[i - 1] = std::min(ns[i - 1], ns[i]);

  const std::vector<double> plateaus = plateau_latencies(bytes, ns);
  CacheHierarchy hierarchy{.beyond_ns = ns.back()};
  for (size_t level = 0; level + 1 < plateaus.size(); ++level) {
    // A cache ends where the curve is halfway, on a log scale, to the next plateau.
    const double halfway_ns = std::sqrt(plateaus[level] * plateaus[level + 1]);
    size_t last = 0;
    while (last + 1 < ns.size() && ns[last + 1] <= halfway_ns) ++last;
    hierarchy.levels.push_back({.bytes = bytes[last], .latency_ns = plateaus[level]});
  }
  return hierarchy;
}

}  // namespace lockstep
