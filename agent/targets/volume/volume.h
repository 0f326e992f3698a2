#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <sys/types.h>
#include "agent/core/run_context.h"
#include "agent/engines/engine.h"
#include "agent/targets/volume/metadata.h"
#include "proto/file_job.pb.h"
#include "proto/kept.pb.h"
#include "proto/record.pb.h"
#include "proto/target.pb.h"

namespace lockstep {

// A file for one worker to open.
struct FileRequest {
  const pb::FileJob& job;
  const pb::DiskFile& file;
  bool writable = false;
  // Start from an empty file.
  bool fresh = false;
  // Every operation's buffer lies in here.
  std::span<std::byte> buffers;
  // Makes an earlier write's data again, from its offset, length and generation.
  std::function<void(Operation&)> refill;
};

// A TARGET, opened for one query or phase.
class Volume {
 public:
  virtual ~Volume() = default;

  virtual pb::TargetFacts inspect() = 0;
  // See MakeScratch, RemoveScratch and LeaveScratch in target.proto.
  virtual void make_scratch(const std::string& name, bool keep) = 0;
  virtual void remove_scratch(const std::string& name) = 0;
  virtual void leave_scratch(const std::string& name) = 0;
  // See CleanTarget in kept.proto, and `sweep` in InspectTarget.
  virtual pb::Cleaned clean(const std::string& only) = 0;
  virtual void sweep() {}
  // Workers call this at once, each on its own thread.
  virtual std::unique_ptr<Engine> open(const FileRequest& request) = 0;
  // Likewise. `directory` lies in the scratch directory, and is made unless it is there: workers
  // on several hosts may ask for the same one.
  virtual std::unique_ptr<Metadata> open_metadata(const std::string& scratch,
                                                  const std::string& directory) = 0;
  // Cumulative counts of what the device or server has really moved.
  virtual std::vector<pb::Counter> read_counters() = 0;
  // Its device number, which need not be a block device's.
  virtual dev_t device() const { return 0; }
};

// For messages.
std::string path_of(const pb::DiskFile& file);

}  // namespace lockstep
