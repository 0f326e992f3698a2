#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "agent/engines/engine.h"

namespace lockstep {

// Where a file has been written since its last commit. The data can be made again, so none is kept.
class UncommittedWrites {
 public:
  bool empty() const { return extents_.empty(); }
  // Time to commit, so that a long random test needs no more memory than a short one.
  bool is_full() const { return extents_.size() >= kMostExtents; }
  void clear() { extents_.clear(); }

  void add(const Operation& write) {
    Extent* last = extents_.empty() ? nullptr : &extents_.back();
    if (last != nullptr && last->end == write.offset && last->generation == write.generation) {
      last->end += write.length;
    } else {
      extents_.push_back({write.offset, write.offset + write.length, write.generation});
    }
  }

  // Calls `visit` with writes of at most `longest` bytes, oldest first, whose buffer it must fill.
  template <typename Visit>
  void replay(size_t longest, const Visit& visit) {
    // A member, since libnfs may hold on to it when `visit` throws.
    buffer_.resize(longest);
    for (const Extent& extent : extents_) {
      for (uint64_t offset = extent.start; offset < extent.end; offset += longest) {
        Operation write{.buffer = buffer_.data(), .offset = offset};
        write.length = std::min(longest, extent.end - offset);
        write.generation = extent.generation;
        visit(write);
      }
    }
  }

 private:
  static constexpr size_t kMostExtents = size_t{1} << 18;

  struct Extent {
    uint64_t start;
    uint64_t end;
    uint32_t generation;
  };

  std::deque<Extent> extents_;
  std::vector<std::byte> buffer_;
};

}  // namespace lockstep
