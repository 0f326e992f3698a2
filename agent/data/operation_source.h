#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "common/clock.h"
#include "common/operation_kind.h"
#include "proto/file_job.pb.h"

namespace lockstep {

// An operation that is yet to be issued.
struct Wanted {
  // From the file's own offset.
  uint64_t offset;
  uint32_t length;
  // Which of the worker's files.
  uint16_t file;
  OperationKind kind;
  // From the worker's start. It counts only under a pace.
  Nanos due;

  bool writes() const { return kind == OperationKind::kWrite; }
  bool moves_bytes() const { return kind <= OperationKind::kWrite; }
};

// Says what one worker does next. It moves no bytes and keeps no time.
class OperationSource {
 public:
  virtual ~OperationSource() = default;

  // Passes count from 0. The same number gives the same operations again.
  virtual void begin_pass(uint64_t pass) = 0;
  // Fills the start of `batch`, and returns how much of it: 0 once the pass is over.
  virtual size_t next(std::span<Wanted> batch) = 0;
};

// The first source in the table that takes the job, which must outlive it.
std::unique_ptr<OperationSource> make_source(const pb::FileJob& job, uint64_t seed);

// Each NAME has a make_NAME_source in a file of this folder, which returns null for a job that is
// not of its kind.
// clang-format off
#define LOCKSTEP_SOURCES(SOURCE) \
  SOURCE(walk) \
  SOURCE(drawn) \
  SOURCE(pattern)
// clang-format on

#define LOCKSTEP_DECLARE_SOURCE(name) \
  std::unique_ptr<OperationSource> make_##name##_source(const pb::FileJob& job, uint64_t seed);
LOCKSTEP_SOURCES(LOCKSTEP_DECLARE_SOURCE)
#undef LOCKSTEP_DECLARE_SOURCE

}  // namespace lockstep
