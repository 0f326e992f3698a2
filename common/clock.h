#pragma once

#include <chrono>
#include <cstdint>

namespace lockstep {

using namespace std::chrono_literals;

using Nanos = std::chrono::nanoseconds;
// A reading of one host's monotonic clock. Two hosts' readings compare only through a ClockMap.
using Instant = std::chrono::steady_clock::time_point;

inline Instant monotonic_now() { return std::chrono::steady_clock::now(); }

constexpr int64_t to_ns(Instant instant) { return instant.time_since_epoch().count(); }
constexpr Instant instant_from_ns(int64_t ns) { return Instant(Nanos(ns)); }
constexpr double to_seconds(Nanos span) { return std::chrono::duration<double>(span).count(); }
constexpr Nanos from_seconds(double seconds) { return Nanos(static_cast<int64_t>(seconds * 1e9)); }

}  // namespace lockstep
