#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// STREAM's four kernels: out = a, out = q·a, out = a + b and out = a + q·b.
enum class StreamOperation : uint8_t { kCopy, kScale, kAdd, kTriad };
inline constexpr double kStreamScalar = 3;
// Arrays are 64-byte aligned, and their lengths are multiples of this.
inline constexpr size_t kStreamStepElements = 128;

// A walk over the blocks of an array of 64-bit words, in order or at random.
struct BlockWalk {
  uint64_t block_words = 1;
  uint64_t blocks = 1;
  bool random = false;
  uint64_t state = 0;

  // The first word of the next block.
  uint64_t next() {
    if (!random) {
      if (state == blocks) state = 0;
      return state++ * block_words;
    }
    // Knuth's 64-bit congruential generator. Its high bits are the good ones, and choose the block.
    state = state * 6364136223846793005 + 1442695040888963407;
    return static_cast<uint64_t>((static_cast<__uint128_t>(state) * blocks) >> 64) * block_words;
  }
};

// Independent chains of arithmetic: enough to fill every pipe, and few enough for the registers.
inline constexpr unsigned kChains = 12;

// The inner loops, compiled for one instruction set. All arithmetic is exact, so every set gives
// the same answers whether or not it fuses a multiply with an add.
struct VectorLoops {
  const char* name;
  size_t vector_bytes;
  bool fused;

  void (*stream)(StreamOperation operation, double* out, const double* a, const double* b,
                 size_t count, bool streaming);
  // Returns the sum of every word read, less the index of its block's first word.
  uint64_t (*read_blocks)(const uint64_t* words, BlockWalk& walk, uint64_t count);
  // Fills each block with the complement of its first word's index.
  void (*write_blocks)(uint64_t* words, BlockWalk& walk, uint64_t count, bool streaming);

  // Chain c starts at c and takes x = x·factor + term, `steps` times. Returns the chains' sum,
  // averaged over the lanes.
  using Multiply = double (*)(uint64_t steps, double factor, double term);
  Multiply f64, f32, f64_scalar, f32_scalar;
  // Chain c starts at seed + c; each pair takes x += y, y ^= x, `steps` times. Returns the chains'
  // 32-bit sum, averaged over the lanes.
  uint32_t (*i32)(uint64_t steps, uint32_t seed);
};

// The instruction sets that this machine can run, the best first.
std::vector<std::string> vector_targets();
// The best for an empty name. Throws bad_input for one that this machine lacks.
const VectorLoops& vector_loops(std::string_view target);

}  // namespace lockstep
