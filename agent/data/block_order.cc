#include "agent/data/block_order.h"

#include <bit>

#include "common/random.h"

namespace lockstep {

BlockOrder::BlockOrder(pb::DiskJob::Pattern pattern, uint64_t blocks, uint64_t stride,
                       uint64_t seed)
    : pattern_(pattern),
      blocks_(blocks),
      stride_(std::clamp<uint64_t>(stride, 1, blocks)),
      mask_(std::bit_ceil(blocks) - 1),
      fold_((std::bit_width(mask_) / 2) + 1) {
  for (uint64_t& key : keys_) key = seed = mix_bits(seed + 0x9e3779b97f4a7c15);
}

void BlockOrder::rewind() { given_ = position_ = wraps_ = 0; }

uint64_t BlockOrder::next_regular(uint64_t turn) {
  if (pattern_ == pb::DiskJob::BACKWARD) return blocks_ - 1 - turn;
  if (pattern_ == pb::DiskJob::SAME_BLOCK) return 0;
  const uint64_t block = position_;
  position_ += stride_;
  if (pattern_ == pb::DiskJob::STRIDED) {
    if (position_ >= blocks_) position_ = ++wraps_;
  } else if (position_ + 2 >= blocks_) {
    position_ = blocks_ <= stride_ ? 0 : ++wraps_ % blocks_;
  }
  return block;
}

}  // namespace lockstep
