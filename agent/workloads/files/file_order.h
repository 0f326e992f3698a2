#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "agent/data/distributions.h"
#include "proto/tree.pb.h"

namespace lockstep {

// The number at `place` in the permutation of [0, count) that the key chooses.
uint64_t shuffled_place(uint64_t place, uint64_t count, uint64_t key);

// Hands out a host's files to whichever of its readers asks next, so that all end together.
class FileOrder {
 public:
  struct Turn {
    uint64_t file = 0;
    bool first_pass = true;
  };

  // With `wraps`, one pass follows another, each in an order of its own.
  FileOrder(const pb::TreeJob& job, uint64_t count, bool wraps);

  // Nothing once the only pass is over, or over half of the files have gone.
  std::optional<Turn> take(Random& random);
  // The reader has closed it.
  void give_back(uint64_t file) {
    if (!in_hand_.empty()) in_hand_[file].store(false, std::memory_order_relaxed);
  }

  // The file is no longer there. Returns whether that is news.
  bool note_gone(uint64_t file);

  // No pass reads other files than these.
  uint64_t pass_length() const { return length_; }
  uint64_t file_at(uint64_t turn) const;

 private:
  uint64_t file_of_part(uint64_t drawn) const;

  uint64_t count_;
  uint64_t length_;
  uint64_t seed_;
  bool shuffled_;
  bool wraps_;
  std::optional<SkewedChoice> skew_;
  // Two readers of one file would share its pages, so a new pass leaves out what is being read.
  std::vector<std::atomic<bool>> in_hand_;
  // Only where passes repeat over a user's files.
  std::vector<std::atomic<bool>> gone_;
  std::atomic<uint64_t> gone_count_ = 0;
  alignas(64) std::atomic<uint64_t> turns_ = 0;
};

}  // namespace lockstep
