#pragma once

#include <array>
#include <cstdint>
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

// As a result writes it.
inline std::string unit_symbol(Unit unit) {
  constexpr std::array kSymbols = {"B/s", "op/s", "FLOP/s", "ns", "B", "violations"};
  return kSymbols.at(static_cast<size_t>(unit));
}

constexpr bool is_rate_unit(Unit unit) { return unit < Unit::kNanoseconds; }

}  // namespace lockstep
