#include "agent/data/block_order.h"

#include <algorithm>
#include <bit>

#include "common/random.h"

namespace lockstep {

BlockOrder::BlockOrder(pb::FileJob::Pattern pattern, uint64_t blocks, uint64_t stride,
                       uint64_t seed)
    : pattern_(pattern),
      blocks_(blocks),
      stride_(std::clamp<uint64_t>(stride, 1, blocks)),
      seed_(seed),
      mask_(std::bit_ceil(blocks) - 1),
      fold_((std::bit_width(mask_) / 2) + 1) {
  begin_pass(0);
}

void BlockOrder::begin_pass(uint64_t pass) {
  given_ = position_ = wraps_ = 0;
  uint64_t state = seed_ ^ mix_bits(pass);
  for (uint64_t& key : keys_) key = state = mix_bits(state + 0x9e3779b97f4a7c15);
}

}  // namespace lockstep
