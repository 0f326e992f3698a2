#pragma once

#include <array>
#include <cstdint>

#include "proto/disk.pb.h"

namespace lockstep {

// Gives the blocks of a file in a pattern's order, in constant memory. Every pass is the same.
class BlockOrder {
 public:
  BlockOrder(pb::DiskJob::Pattern pattern, uint64_t blocks, uint64_t stride, uint64_t seed);

  bool done() const { return given_ == blocks_; }
  uint64_t blocks() const { return blocks_; }
  void rewind();

  uint64_t next() {
    const uint64_t turn = given_++;
    if (pattern_ == pb::DiskJob::SEQUENTIAL) return turn;
    if (pattern_ == pb::DiskJob::RANDOM) return next_shuffled();
    return next_regular(turn);
  }

 private:
  // Counts through a bijection of the next power of two, and skips what lies past the file.
  uint64_t next_shuffled() {
    while (true) {
      uint64_t block = position_++;
      for (const uint64_t key : keys_) {
        block = ((block + key) * (key >> 7 | 1)) & mask_;
        block ^= block >> fold_;
      }
      if (block < blocks_) return block;
    }
  }
  uint64_t next_regular(uint64_t turn);

  pb::DiskJob::Pattern pattern_;
  uint64_t blocks_;
  uint64_t stride_;
  uint64_t mask_;
  unsigned fold_;
  std::array<uint64_t, 3> keys_{};
  uint64_t given_ = 0;
  uint64_t position_ = 0;
  uint64_t wraps_ = 0;
};

}  // namespace lockstep
