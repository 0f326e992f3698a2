#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <sys/types.h>
#include "agent/core/run_context.h"
#include "agent/engines/engine.h"
#include "agent/probes/gauges.h"
#include "agent/targets/volume/occupancy.h"
#include "agent/targets/volume/tree.h"
#include "common/target.h"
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

// One of Lockstep's directories in a target.
struct FoundScratch {
  std::string name;
  bool is_locked = false;
  // Null where the want of a lock already shows that no run is there.
  std::unique_ptr<Marker> marker;
};

// A TARGET, opened for one query or phase.
class Volume {
 public:
  virtual ~Volume() = default;

  virtual pb::TargetFacts inspect() = 0;

  // See MakeScratch, RemoveScratch and LeaveScratch in target.proto.
  virtual void make_scratch(const std::string& name, bool keep) = 0;
  // False if it stays, because a user's files are in it.
  virtual bool remove_scratch(const std::string& name) = 0;
  virtual void leave_scratch(const std::string& name) = 0;
  // All of them, or the one of that name.
  virtual std::vector<FoundScratch> list_scratches(const std::string& only) = 0;
  // Past any cache. It throws EACCES or EPERM for one that this user may not read.
  virtual bool shows_scratch(const std::string& name) = 0;
  // See InspectTarget.
  virtual void sweep() {}

  // Workers call these two at once, each on its own thread.
  virtual std::unique_ptr<Engine> open(const FileRequest& request) = 0;
  // With no `scratch`, it is the target itself, whose files are then only for reading.
  virtual std::unique_ptr<Tree> open_tree(const std::string& scratch, bool direct) = 0;

  // Cumulative counts of what the device or server has really moved.
  virtual std::vector<pb::Counter> read_counters() = 0;
  virtual Gauges gauges() = 0;
  // Adds what only this kind of target knows of a phase.
  virtual void describe(pb::Record& /*record*/) const {}
  // Its device number, which need not be a block device's.
  virtual dev_t device() const { return 0; }
};

// Each kind of target has one of these. Others call open_volume().
#define LOCKSTEP_DECLARE_VOLUME(name, ...) \
  std::unique_ptr<Volume> open_##name##_volume(const std::string& target, RunContext& context);
LOCKSTEP_DECLARE_VOLUME(mounted)
LOCKSTEP_URL_KINDS(LOCKSTEP_DECLARE_VOLUME)
#undef LOCKSTEP_DECLARE_VOLUME

// For messages.
std::string path_of(const pb::DiskFile& file);

}  // namespace lockstep
