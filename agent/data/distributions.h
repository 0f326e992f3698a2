#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/random.h"
#include "proto/shape.pb.h"

namespace lockstep {

// Each of these is built off the clock, and then draws in a few nanoseconds, from tables. Their
// constructors throw bad_input for weights that make no sense.

// A number below `count`, from a random word.
inline uint64_t scale_word(uint64_t word, uint64_t count) {
  return static_cast<uint64_t>((__extension__ static_cast<unsigned __int128>(word) * count) >> 64);
}

// A stream of random words that follows from its seed.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(mix_bits(seed)) {}

  uint64_t word() { return mix_bits(state_ += 0x9e3779b97f4a7c15); }
  uint64_t below(uint64_t count) { return scale_word(word(), count); }

 private:
  uint64_t state_;
};

// Chooses a place in a list of weights, by Walker's alias method.
class WeightedChoice {
 public:
  explicit WeightedChoice(const std::vector<double>& weights);

  size_t pick(uint64_t word) const {
    const auto place = static_cast<uint32_t>(((word >> 32) * columns_.size()) >> 32);
    const Column column = columns_[place];
    // A branch here could not be predicted.
    const uint32_t own = -static_cast<uint32_t>(static_cast<uint32_t>(word) < column.own_share);
    return (place & own) | (column.other & ~own);
  }

 private:
  struct Column {
    uint32_t own_share;
    uint32_t other;
  };
  std::vector<Column> columns_;
};

class SizeMix {
 public:
  explicit SizeMix(const google::protobuf::RepeatedPtrField<pb::WeightedSize>& sizes);

  uint64_t size_for(uint64_t word) const { return bytes_[choice_.pick(word)]; }
  uint64_t smallest() const;
  uint64_t largest() const;

 private:
  WeightedChoice choice_;
  std::vector<uint64_t> bytes_;
};

// Chooses among `count` blocks or files. Which of them are popular depends only on the count.
class SkewedChoice {
 public:
  SkewedChoice(const pb::Skew& skew, uint64_t count);

  uint64_t draw(Random& random) const {
    const Stretch& stretch = stretches_[choice_.pick(random.word())];
    const uint64_t rank = stretch.first + random.below(stretch.count);
    return scatter_ == 0 ? rank : scale_word(rank * scatter_, count_);
  }

  // Ranks that are equally likely.
  struct Stretch {
    uint64_t first;
    uint64_t count;
    double weight;
  };

 private:
  uint64_t count_;
  std::vector<Stretch> stretches_;
  WeightedChoice choice_;
  // A step that shares no factor with the count, as a fraction of it; 0 to leave ranks in place.
  uint64_t scatter_ = 0;
};

}  // namespace lockstep
