#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

// What an operation does. Each kind is counted in a lane of its name, unless a job has only one.
enum class OperationKind : uint8_t {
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
  kFlush,
  // Think time, which no lane counts.
  kWait,
  // One of any kind that failed, where the workers go on. It is no part of any rate.
  kError,
};
inline constexpr std::array<std::string_view, 16> kOperationNames = {
    "read",   "write",  "randread", "randwrite", "stat",  "access", "list", "chmod",
    "create", "rename", "unlink",   "mkdir",     "rmdir", "flush",  "wait", "error"};
// The first so many can be drawn in a mix, whose weights are in this order.
inline constexpr size_t kMixedKinds = static_cast<size_t>(OperationKind::kFlush);

inline std::string lane_of(OperationKind kind) {
  return std::string(kOperationNames.at(static_cast<size_t>(kind)));
}

constexpr OperationKind write_if(bool writes) {
  return writes ? OperationKind::kWrite : OperationKind::kRead;
}

}  // namespace lockstep
