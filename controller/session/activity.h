#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/coordinator/coordinator.h"
#include "controller/fleet/host_list.h"

namespace lockstep {

// What a run is doing now, for the live view. No result is made from it.
struct Activity {
  struct Host {
    std::string name;
    double rate = 0;
    Nanos stalled{0};
    // The run is waiting for it.
    bool awaited = false;
  };

  size_t step = 0;
  size_t steps = 0;
  // A test, or what else is being done: "connecting".
  std::string label;
  // In a phase: "preparing", "running", "flushing" or "settling".
  std::string stage;
  // The test that the phase belongs to.
  std::string test;
  // Of the rates.
  Unit unit = Unit::kBytesPerSecond;
  // Of the last moments, while workers run.
  std::optional<double> rate;
  std::optional<double> share_done;
  std::optional<Nanos> time_left;
  std::vector<Host> hosts;
};

// Turns the agents' Progress messages into an Activity.
class ActivityTracker {
 public:
  void enter_step(size_t step, size_t steps);
  // `phase` is null for anything else.
  void begin(const std::string& label, const Group* phase);
  void observe(size_t host, const pb::Progress& progress);
  Activity snapshot(const Coordinator& coordinator, const std::vector<HostSpec>& hosts,
                    Instant now) const;

 private:
  struct Samples {
    pb::Progress latest;
    double rate = 0;
  };

  std::optional<double> share_done(Nanos elapsed) const;

  Activity fixed_;
  Nanos duration_{0};
  bool stonewall_ = true;
  std::map<size_t, Samples> samples_;
};

}  // namespace lockstep
