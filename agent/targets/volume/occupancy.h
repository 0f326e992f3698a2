#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "agent/core/run_context.h"

// Whether a run is using a scratch directory, where locks cannot tell: over a URL, on a mount with
// nolock, or between a server and its clients. The length of the directory's marker carries a
// question and its answer, so a run writes nothing while it is timed unless someone asks.
namespace lockstep {

// A marker's length. Releases must agree on these, since they may share a target.
enum class Occupancy : uint8_t {
  kNobody = 0,
  // A run on the machine whose own file system this is. Its lock shows whether it lives.
  kLocalRun = 1,
  kLocalRunThatKeeps = 2,
  kRemoteRun = 3,
  // A run that lives answers by setting its own value again.
  kAsked = 4,
};

// What a marker of that length says. Give no length for anything but a plain file with one name.
// Throws bad_input for a file that Lockstep cannot have made.
Occupancy occupancy_of_marker(const std::string& name, std::optional<uint64_t> length);

// Both throw if the storage cannot be reached. Reading goes past every cache.
class Marker {
 public:
  virtual ~Marker() = default;

  virtual Occupancy read() = 0;
  virtual void write(Occupancy occupancy) = 0;
};

// Answers for the markers that this run holds, from a thread of its own.
class MarkerKeeper {
 public:
  // A marker that cannot be written is held all the same, since its storage can still be measured.
  void hold(const std::string& path, std::shared_ptr<Marker> marker, Occupancy own);
  void release(const std::string& path);

 private:
  struct Held {
    std::mutex mutex;
    std::shared_ptr<Marker> marker;
    Occupancy own = Occupancy::kNobody;
  };
  struct Shared {
    std::mutex mutex;
    std::map<std::string, std::shared_ptr<Held>> by_path;
  };

  static void answer_for_ever(const std::weak_ptr<Shared>& owner);

  // The thread may be stuck on a dead mount, so it is never joined, and shares these.
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::once_flag started_;
};

// For each marker, whether a run answers for it. It takes half a minute if a holder has died.
std::vector<bool> ask_markers(const std::vector<std::unique_ptr<Marker>>& markers,
                              RunContext& context);

}  // namespace lockstep
