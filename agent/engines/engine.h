#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "common/clock.h"
#include "common/operation_kind.h"

namespace lockstep {

struct OpenFile;

// One read or write. It stays in place, untouched, from submit() until reap() returns it.
struct Operation {
  std::byte* buffer = nullptr;
  uint64_t offset = 0;
  size_t length = 0;
  OperationKind kind = OperationKind::kRead;
  // Which of the worker's `depth` places it holds.
  uint32_t slot = 0;
  // Of a write's data.
  uint32_t generation = 0;
  // When it was issued or, under a rate, due.
  Instant began;
  // Which of the worker's files it is on.
  uint32_t file = 0;
  // That file, where it is not the engine's own. Only for one that queues_across_files.
  const OpenFile* elsewhere = nullptr;

  bool writes() const { return kind == OperationKind::kWrite; }
};

enum class LockMode : uint8_t { kShared, kExclusive, kNone };

// Moves bytes to and from one open file. It picks no offsets and keeps no time. Every operation
// moves its whole length, or throws.
class Engine {
 public:
  virtual ~Engine() = default;

  // Returns true if the operation is already complete; reap() is then not called for it.
  virtual bool submit(Operation& operation) = 0;
  // Waits until an operation is complete or until the instant, and returns how many of `done` it
  // filled.
  virtual size_t reap(std::span<Operation*> /*done*/, Instant /*until*/) { return 0; }

  // These are called with nothing in flight.
  virtual void flush() = 0;
  // For an engine with no pages of its own: asks the target, now and then, to begin storing what
  // has been written. It does not wait.
  virtual void write_behind(const Operation& /*written*/) {}
  // Leaves out metadata that reading the data back does not need, as fdatasync does.
  virtual void flush_data() { flush(); }
  // Drops the file from this host's cache.
  virtual void evict() = 0;
  virtual void close() = 0;

  // Waits for a lock on a range; a length of 0 reaches to the end of the file.
  virtual void lock(LockMode mode, uint64_t offset, uint64_t length) = 0;
  // For Operation::elsewhere. Null where there is no descriptor.
  virtual const OpenFile* open_file() const { return nullptr; }
  // Says how the work is done, where that depends on the host.
  virtual void describe(std::map<std::string, std::string>& /*method*/) const {}
};

}  // namespace lockstep
