#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "agent/core/permissions.h"
#include "common/descriptor.h"

namespace lockstep {

// A user's file, and the fastest way to read it as it lies now. Workers share one.
class XorSource {
 public:
  enum class Method : uint8_t {
    // For a file in the page cache: no copy.
    kMapped,
    // For a cold file: no copy, and no pages to find room for.
    kDirect,
    // For a small file, or where the file system offers neither.
    kBuffered,
  };

  XorSource(std::string path, const Permissions& permissions);

  uint64_t size() const { return size_; }
  Method method() const { return method_; }
  // How much of the file was in the page cache, from 0 to 1, by a sample.
  double cached_share() const { return cached_share_; }

  // The XOR of a range that starts on a page. Unless the file is mapped, `buffer` holds the range
  // rounded up to whole pages.
  uint32_t fold(uint64_t offset, size_t length, std::span<std::byte> buffer) const;

 private:
  void measure_size();
  void choose_method();
  uint32_t fold_mapped(uint64_t offset, size_t length) const;

  std::string path_;
  Descriptor file_;
  uint64_t size_ = 0;
  Method method_ = Method::kBuffered;
  double cached_share_ = 0;
};

}  // namespace lockstep
