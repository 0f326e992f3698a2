#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace lockstep {

// Of a figure.
enum class Unit : uint8_t {
  kBytesPerSecond,
  kOpsPerSecond,
  kFlopsPerSecond,
  kNanoseconds,
  kBytes,
  kViolations
};

// As a result writes them.
inline constexpr std::array kUnitSymbols = {"B/s", "op/s", "FLOP/s", "ns", "B", "violations"};

inline std::string unit_symbol(Unit unit) { return kUnitSymbols.at(static_cast<size_t>(unit)); }

inline std::optional<Unit> unit_named(const std::string& symbol) {
  const auto found = std::ranges::find(kUnitSymbols, symbol);
  if (found == kUnitSymbols.end()) return std::nullopt;
  return static_cast<Unit>(found - kUnitSymbols.begin());
}

constexpr bool is_rate_unit(Unit unit) { return unit < Unit::kNanoseconds; }

}  // namespace lockstep
