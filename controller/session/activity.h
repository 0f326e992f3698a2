#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <span>
#include "controller/analysis/interval_merger.h"
#include "controller/coordinator/coordinator.h"
#include "controller/model/host.h"

namespace lockstep {

// What a run is doing now, for the live view. No result is made from it.
struct Activity {
  struct Host {
    std::string name;
    double rate = 0;
    Nanos stalled{0};
    // The run is waiting for it.
    bool awaited = false;
    // Since it last spoke, where that is too long ago for its rate to be believed.
    Nanos silent{0};
    std::optional<LivePaths> paths;
  };

  // One group's latest interval.
  struct Load {
    // Its name in the plan, if it has one, and its test.
    std::string name;
    std::string test;
    Unit unit = Unit::kBytesPerSecond;
    std::optional<IntervalFigures> latest;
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
  // Of the awaited hosts, where `hosts` has only the worst of them.
  std::optional<double> median_rate;
  std::vector<Load> loads;
  // The phase gives a figure, and does not only get ready for one.
  bool measured = false;
};

// Turns the agents' Progress messages into an Activity.
class ActivityTracker {
 public:
  void expect_progress_every(Nanos interval) { telling_silence_ = (2 * interval) + 2s; }
  void enter_step(size_t step, size_t steps);
  void begin(const std::string& label);
  void relabel(const std::string& label) { fixed_.label = label; }
  void begin(std::span<const Group> groups);
  void observe(size_t host, const pb::Progress& progress, Instant now);
  void observe(size_t group, const IntervalRow& total);
  void observe(std::map<size_t, LivePaths> paths) { paths_ = std::move(paths); }
  Activity snapshot(const Coordinator& coordinator, const std::vector<HostSpec>& hosts,
                    Instant now) const;

 private:
  struct Samples {
    pb::Progress latest;
    Instant heard_at;
    double rate = 0;
  };

  std::optional<double> share_done(Nanos elapsed) const;

  Activity fixed_;
  Nanos telling_silence_ = Nanos::max();
  Nanos duration_{0};
  bool stonewall_ = true;
  std::map<size_t, Samples> samples_;
  std::map<size_t, Nanos> latest_interval_;
  std::map<size_t, LivePaths> paths_;
};

}  // namespace lockstep
