#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/data/content.h"
#include "agent/targets/volume/volume.h"
#include "agent/workloads/disk/reopening.h"

namespace lockstep {

// One of a worker's files.
struct HeldFile {
  const pb::DiskFile& spec;
  Volume& volume;
  uint64_t offset;
  Content content;
  std::string path;
  // For its flushes, locks and eviction.
  std::unique_ptr<Engine> engine;
  std::unique_ptr<Engine> copy;
  // Takes its operations, with this as their `elsewhere`: its own engine, or the one queue that
  // all of the worker's files share.
  Engine* mover = nullptr;
  const OpenFile* elsewhere = nullptr;
  // Written since its last flush. The two fast loops do not keep it.
  bool dirty = false;
  // Where files are opened in turn: how it was first opened, and what has happened since it last
  // was.
  std::optional<Reopening> reopening;
  uint64_t moved = 0;
  bool was_written = false;
  bool to_empty = false;

  Engine& written() const { return copy ? *copy : *engine; }
};

using VolumeOf = std::function<Volume&(const pb::DiskFile&)>;

// A worker's files, held open. The job, the specs and the buffers must outlive it.
class WorkerFiles {
 public:
  WorkerFiles(const pb::FileJob& job, std::span<const pb::DiskFile> specs,
              const VolumeOf& volume_of, std::span<std::byte> buffers);

  // Again after close().
  void open(bool fresh);
  void close();
  void lock(LockMode mode);
  // Drops what is clean from the cache.
  void invalidate();

  // Under the job's most_open, a file has no engine until its turn.
  bool takes_turns() const { return job_.files().most_open() > 0; }
  // Whether opening one more would close another, which needs an empty queue.
  bool is_full() const { return open_.size() >= job_.files().most_open(); }
  // Opens it, unless it is open.
  HeldFile& use(size_t place);

  HeldFile& operator[](size_t place) { return files_[place]; }
  auto begin() { return files_.begin(); }
  auto end() { return files_.end(); }
  size_t size() const { return files_.size(); }

 private:
  void open_one(HeldFile& file, bool fresh);
  void begin_turns(bool fresh);
  void end_turn(size_t place_in_open);
  void invalidate_one(const HeldFile& file) const;

  const pb::FileJob& job_;
  // For the files whose operations go through the first one's queue.
  pb::FileJob queueless_job_;
  std::span<std::byte> buffers_;
  std::vector<HeldFile> files_;
  // Where files take turns: those that are open, and the queue that outlasts them.
  std::vector<size_t> open_;
  std::unique_ptr<Engine> lasting_queue_;
};

}  // namespace lockstep
