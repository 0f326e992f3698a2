#pragma once

#include <map>
#include <mutex>
#include <string>

#include "agent/core/run_context.h"
#include "agent/targets/volume/occupancy.h"
#include "common/descriptor.h"

namespace lockstep {

// A directory that Lockstep made in a mounted target. It is known by a marker file, which a live
// run holds locked and answers for (see occupancy.h). Inside it, only regular files and directories
// whose names pass is_own_name are ours; anything else is a user's, and is never opened or removed.
class Scratch {
 public:
  // `parent` is the open target, and `parent_path` its name for messages.
  Scratch(int parent, const std::string& parent_path, const std::string& name, RunContext& context);

  void make(bool keep);
  // Throws unless the directory is there and is Lockstep's.
  Descriptor open() const;
  // The directory and its marker stay if a user has put something there.
  void remove();
  void leave();

  bool exists() const { return static_cast<bool>(open_if_ours()); }
  bool is_locked() const;
  // The run that made it was to remove it, and has certainly died.
  bool is_abandoned() const;
  // The marker to ask, or null where the want of a lock already shows that no run is there.
  std::unique_ptr<Marker> doubtful_marker() const;

  const std::string& path() const { return path_; }

 private:
  Descriptor open_if_ours() const;
  Descriptor open_marker() const;
  void hold(int directory, bool keep);

  int parent_;
  std::string name_;
  std::string path_;
  RunContext& context_;
};

// Holds an open marker for this run, until it is closed. False if another run holds it too.
bool lock_marker(int marker, const RunContext& context);

// The markers that this run holds locked, by their directories' paths.
struct HeldMarkers {
  std::mutex mutex;
  std::map<std::string, Descriptor> by_path;
};

}  // namespace lockstep
