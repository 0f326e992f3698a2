#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/clock.h"

namespace lockstep {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;
inline constexpr uint64_t kTiB = 1024 * kGiB;

// A rate in bytes a second or in operations a second; the other is 0.
struct Rate {
  double bytes_per_s = 0;
  double ops_per_s = 0;

  double as_ops_per_s(uint64_t block) const {
    return ops_per_s + (bytes_per_s / static_cast<double>(block));
  }
};

// Parsers ignore stray spaces, and letter case but for the B (bytes) or b (bits) of a rate. They
// throw bad_input with the accepted forms.
uint64_t parse_size(std::string_view text);   // 4096, 4k, 4KB, 4 KiB, 1.5G: always binary
uint64_t parse_count(std::string_view text);  // 12
Nanos parse_duration(std::string_view text);  // 10 (seconds), 500ms, 2m, 1h30m, 00:10:00
Rate parse_rate(std::string_view text);       // 50m, 50MiB/s; decimal: 50MB/s, 9Gb/s, 5kiops
double parse_percent(std::string_view text);  // 10 or 10%, giving 10

// Formatters give three significant digits or more, and name the unit.
std::string format_bytes(double bytes);
std::string format_bit_rate(double bytes_per_s);
std::string format_ns(double ns);
inline std::string format_duration(Nanos span) {
  return format_ns(static_cast<double>(span.count()));
}
// 1234567 as "1.23M".
std::string format_count(double count);
// 0.123 as "12%".
std::string format_share(double share);
// For any unit that a result can have.
std::string format_value(double value, std::string_view unit);

}  // namespace lockstep
