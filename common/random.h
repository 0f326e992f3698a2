#pragma once

#include <cstdint>
#include <string>

namespace lockstep {

// A bijection of 64-bit words that spreads each input bit over the output (SplitMix64's finaliser).
constexpr uint64_t mix_bits(uint64_t word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

// From the kernel, and fit for secrets.
uint64_t random_word();
std::string random_hex(size_t digits);

}  // namespace lockstep
