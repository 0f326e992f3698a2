#pragma once

#include <cstdint>

#include "common/units.h"
#include "proto/meta.pb.h"

namespace lockstep {

// For each worker of a metadata test: its files, and the bytes in each.
inline constexpr uint64_t kMaxMetaEntries = 1'000'000'000;
inline constexpr uint64_t kMaxMetaContentBytes = 16 * kMiB;

constexpr bool acts_on_directories(pb::MetaJob::Operation operation) {
  return operation == pb::MetaJob::MKDIR || operation == pb::MetaJob::RMDIR;
}

constexpr bool makes_entries(pb::MetaJob::Operation operation) {
  return operation == pb::MetaJob::MKDIR || operation == pb::MetaJob::CREATE;
}

constexpr bool only_looks(pb::MetaJob::Operation operation) {
  return operation == pb::MetaJob::STAT || operation == pb::MetaJob::OPEN ||
         operation == pb::MetaJob::LIST;
}

}  // namespace lockstep
