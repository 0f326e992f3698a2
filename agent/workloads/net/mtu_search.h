#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace lockstep {

// Chooses the packet sizes that find the largest to cross a path, which may also lose packets at
// random. An answer is proof. Silence is believed only once it has been repeated.
class MtuSearch {
 public:
  MtuSearch(uint32_t crosses, uint32_t claimed)
      : largest_(crosses), claimed_(claimed), dropped_(claimed + 1) {}

  // Nothing once the search is over.
  std::optional<uint32_t> next() const {
    if (largest_ >= claimed_ || confirmations_ >= kConfirmations) return std::nullopt;
    // Most paths are healthy.
    if (dropped_ > claimed_) return claimed_;
    return std::max(largest_ + 1, (largest_ + dropped_) / 2);
  }
  bool is_confirming() const { return dropped_ == largest_ + 1; }

  // In any order, and however late.
  void crossed(uint32_t size) {
    if (size <= largest_ || size > claimed_) return;
    largest_ = size;
    confirmations_ = 0;
    if (dropped_ <= largest_) dropped_ = claimed_ + 1;
  }
  void went_unanswered(uint32_t size) {
    if (size <= largest_) return;
    if (is_confirming()) ++confirmations_;
    dropped_ = std::min(dropped_, size);
  }

  uint32_t largest() const { return largest_; }

 private:
  static constexpr int kConfirmations = 8;

  uint32_t largest_;
  uint32_t claimed_;
  uint32_t dropped_;
  int confirmations_ = 0;
};

}  // namespace lockstep
