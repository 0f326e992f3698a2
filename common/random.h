#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

// A bijection of 64-bit words that spreads each input bit over the output (SplitMix64's finaliser).
constexpr uint64_t mix_bits(uint64_t word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

// The same in every release, since agents of different ones meet at the locks that it names.
constexpr uint64_t hash_text(std::string_view text, uint64_t hash = 0) {
  for (const unsigned char letter : text) hash = mix_bits(hash + letter);
  return hash;
}

// From the kernel, and fit for secrets.
uint64_t random_word();
std::string random_hex(size_t digits);

}  // namespace lockstep
