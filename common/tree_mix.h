#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace lockstep {

// For each worker of a files test.
inline constexpr uint64_t kMaxTreeFiles = 1'000'000'000;

// The operations of a mix, in the order of TreeJob's weights. Each has a lane of its name.
enum class MixOperation : uint8_t {
  kRead,
  kWrite,
  kRandomRead,
  kRandomWrite,
  kStat,
  kAccess,
  kList,
  kChmod,
  kCreate,
  kRename,
  kUnlink,
  kMkdir,
  kRmdir,
};
inline constexpr std::array<std::string_view, 13> kMixOperationNames = {
    "read",  "write",  "randread", "randwrite", "stat",  "access", "list",
    "chmod", "create", "rename",   "unlink",    "mkdir", "rmdir"};

}  // namespace lockstep
