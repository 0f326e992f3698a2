#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "proto/file_job.pb.h"

namespace lockstep {

// Gives the blocks of a file in a pattern's order, in constant memory. A random order is
// another in each pass, or a cache could learn it.
class BlockOrder {
 public:
  BlockOrder(pb::FileJob::Pattern pattern, uint64_t blocks, uint64_t stride, uint64_t seed);

  bool done() const { return given_ == blocks_; }
  void begin_pass(uint64_t pass);

  uint64_t next() {
    const uint64_t turn = given_++;
    if (pattern_ == pb::FileJob::SEQUENTIAL) return turn;
    if (pattern_ == pb::FileJob::RANDOM) return next_shuffled();
    return next_regular(turn);
  }
  // For a sequential order: takes up to `most` blocks at once, and gives the first and their
  // number.
  std::pair<uint64_t, uint64_t> next_run(uint64_t most) {
    const uint64_t count = std::min(most, blocks_ - given_);
    return {std::exchange(given_, given_ + count), count};
  }
  // For a random order: gives up to `most` blocks to `take`, each with its place among them, and
  // returns their number. A copy lets the compiler keep the keys in registers.
  template <typename Take>
  size_t next_shuffled(size_t most, Take take) {
    const size_t count = std::min<uint64_t>(most, blocks_ - given_);
    BlockOrder copy = *this;
    for (size_t i = 0; i < count; ++i) take(i, copy.next_shuffled());
    position_ = copy.position_;
    given_ += count;
    return count;
  }

 private:
  // Counts through a bijection of the next power of two, and skips what lies past the file.
  uint64_t next_shuffled() {
    while (true) {
      uint64_t block = position_++;
#pragma GCC unroll 3
      for (const uint64_t key : keys_) {
        block = ((block + key) * (key >> 7 | 1)) & mask_;
        block ^= block >> fold_;
      }
      if (block < blocks_) return block;
    }
  }
  uint64_t next_regular(uint64_t turn) {
    if (pattern_ == pb::FileJob::BACKWARD) return blocks_ - 1 - turn;
    if (pattern_ == pb::FileJob::SAME_BLOCK) return 0;
    const uint64_t block = position_;
    position_ += stride_;
    if (pattern_ == pb::FileJob::STRIDED) {
      if (position_ >= blocks_) position_ = ++wraps_;
    } else if (position_ + 2 >= blocks_) {
      position_ = blocks_ <= stride_ ? 0 : ++wraps_ % blocks_;
    }
    return block;
  }

  pb::FileJob::Pattern pattern_;
  uint64_t blocks_;
  uint64_t stride_;
  uint64_t seed_;
  uint64_t mask_;
  unsigned fold_;
  std::array<uint64_t, 3> keys_{};
  uint64_t given_ = 0;
  uint64_t position_ = 0;
  uint64_t wraps_ = 0;
};

}  // namespace lockstep
