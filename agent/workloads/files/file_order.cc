#include "agent/workloads/files/file_order.h"

#include <algorithm>
#include <bit>

#include "common/limits.h"

namespace lockstep {

// Follows a bijection of the next power of two until it lands within the count.
uint64_t shuffled_place(uint64_t place, uint64_t count, uint64_t key) {
  const uint64_t mask = std::bit_ceil(count) - 1;
  const auto fold = (std::bit_width(mask) / 2) + 1;
  do {
    for (uint64_t round = 1; round <= 3; ++round) {
      const uint64_t word = mix_bits(key + (round * 0x9e3779b97f4a7c15));
      place = ((place + word) * (word >> 32 | 1)) & mask;
      place ^= place >> fold;
    }
  } while (place >= count);
  return place;
}

FileOrder::FileOrder(const pb::TreeJob& job, uint64_t count, bool wraps)
    : count_(count),
      length_(job.most_files() > 0 ? std::min(job.most_files(), count) : count),
      seed_(mix_bits(job.seed())),
      shuffled_(!job.in_order()),
      wraps_(wraps),
      in_hand_(wraps && !job.has_skew() ? count : 0),
      gone_(job.has_existing() && (wraps || job.has_skew()) ? count : 0) {
  if (job.has_skew()) skew_.emplace(job.skew(), length_);
}

uint64_t FileOrder::file_at(uint64_t turn) const {
  const uint64_t place = turn % length_;
  return file_of_part(shuffled_ ? shuffled_place(place, length_, seed_ + (turn / length_)) : place);
}

uint64_t FileOrder::file_of_part(uint64_t drawn) const {
  // A part is the same sample in every phase, so that a search can read it again.
  return length_ < count_ && shuffled_ ? shuffled_place(drawn, count_, 0) : drawn;
}

bool FileOrder::note_gone(uint64_t file) {
  if (gone_.empty()) return true;
  if (gone_[file].exchange(true, std::memory_order_relaxed)) return false;
  gone_count_.fetch_add(1, std::memory_order_relaxed);
  return true;
}

std::optional<FileOrder::Turn> FileOrder::take(Random& random) {
  if (2 * gone_count_.load(std::memory_order_relaxed) > count_) return std::nullopt;
  for (uint64_t tries = 1;; ++tries) {
    const uint64_t turn = turns_.fetch_add(1, std::memory_order_relaxed);
    if (turn >= length_ && !wraps_) return std::nullopt;
    const Turn taken{skew_ ? file_of_part(skew_->draw(random)) : file_at(turn), turn < length_};
    // There may be more readers than files.
    if (in_hand_.empty() || !in_hand_[taken.file].exchange(true, std::memory_order_relaxed) ||
        tries >= 2 * std::min(length_, kMaxThreads)) {
      return taken;
    }
  }
}

}  // namespace lockstep
