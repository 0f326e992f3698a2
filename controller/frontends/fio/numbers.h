#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"

// Values as fio spells them, which is not as Lockstep does. All throw bad_input.
namespace lockstep::fio {

// What "k" means. "ki" means the other.
enum class KiloBase : uint8_t { kBinary, kDecimal };

// 4096, 0x1000, 4k, 4KiB, (2*2048).
uint64_t read_integer(std::string_view text, KiloBase base = KiloBase::kBinary);
// 10, 500ms, 2m, (1000*5). A bare number counts `unit`s, and arithmetic microseconds.
Nanos read_time(std::string_view text, Nanos unit = 1s);
double read_real(std::string_view text);
// + - * / % ^ and parentheses, over decimal numbers.
uint64_t evaluate(std::string_view expression);

// The two ends of "1k-4k" or "1k:4k". A single value is both.
std::pair<std::string, std::string> range_ends(std::string_view text);
// The pieces between colons, where "\:" is a colon itself.
std::vector<std::string> colon_list(std::string_view text);

}  // namespace lockstep::fio
