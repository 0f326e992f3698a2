#pragma once

#include <cstddef>
#include <span>

namespace lockstep {

// Page-aligned memory, on huge pages where it is large enough. Every page is touched by the thread
// that makes it, so it lies on that thread's NUMA node and takes no faults on the clock.
class Buffer {
 public:
  explicit Buffer(size_t size);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

}  // namespace lockstep
