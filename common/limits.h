#pragma once

#include <cstdint>

#include "common/units.h"

namespace lockstep {

// Input past these is refused before anything runs.
inline constexpr uint64_t kMaxHosts = 100'000;
inline constexpr uint64_t kMaxPhases = 100'000;
inline constexpr uint64_t kMaxThreads = 1024;
inline constexpr uint64_t kMaxDepth = 4096;
inline constexpr uint64_t kMaxBlockBytes = kGiB;
inline constexpr uint64_t kMaxFileBytes = 1024 * kTiB;
// For each worker of a files test.
inline constexpr uint64_t kMaxTreeFiles = 1'000'000'000;

}  // namespace lockstep
