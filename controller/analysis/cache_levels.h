#pragma once

#include <span>
#include <vector>

namespace lockstep {

struct CacheLevel {
  double bytes = 0;
  double latency_ns = 0;
};

struct CacheHierarchy {
  // Level 1 first.
  std::vector<CacheLevel> levels;
  // The latency beyond the last of them.
  double beyond_ns = 0;
};

// Reads the caches off a curve of load latency by working set, and nothing else. The lists are
// parallel, and the working sets rise.
CacheHierarchy infer_caches(std::span<const double> bytes, std::span<const double> latency_ns);

}  // namespace lockstep
