#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace lockstep {

// The XOR of the little-endian 32-bit words, with a short tail padded with zeros.
uint32_t xor_words(std::span<const std::byte> data);
// The vector instructions that xor_words uses on this CPU, such as "AVX2".
std::string xor_instruction_set();

}  // namespace lockstep
