#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "agent/data/content.h"
#include "agent/targets/volume/volume.h"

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
  // Written since its last flush. Kept only where there are flushes between operations.
  bool dirty = false;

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

  HeldFile& operator[](size_t place) { return files_[place]; }
  auto begin() { return files_.begin(); }
  auto end() { return files_.end(); }
  size_t size() const { return files_.size(); }

 private:
  void open_one(HeldFile& file, bool fresh);

  const pb::FileJob& job_;
  // For the files whose operations go through the first one's queue.
  pb::FileJob queueless_job_;
  std::span<std::byte> buffers_;
  std::vector<HeldFile> files_;
};

}  // namespace lockstep
