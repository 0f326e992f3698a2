#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>

#include "common/scratch_names.h"

namespace lockstep {

// The names of one worker's entries, such as "lockstep.f7.0000002a", made without allocating.
class EntryName {
 public:
  static constexpr size_t kDigits = 8;

  EntryName(char kind, uint32_t worker)
      : text_(fmt::format("{}{}{}.{:0{}}", kOwnPrefix, kind, worker, 0, kDigits)) {}

  // Valid until the next call.
  const std::string& at(uint64_t index) {
    for (size_t digit = 1; digit <= kDigits; ++digit, index >>= 4) {
      text_[text_.size() - digit] = "0123456789abcdef"[index & 15];
    }
    return text_;
  }

 private:
  std::string text_;
};

}  // namespace lockstep
