#pragma once

#include <cstdint>

#include "common/units.h"

namespace lockstep {

// For each worker of a metadata test: its files, and the bytes in each.
inline constexpr uint64_t kMaxMetaEntries = 1'000'000'000;
inline constexpr uint64_t kMaxMetaContentBytes = 16 * kMiB;

}  // namespace lockstep
