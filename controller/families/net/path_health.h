#pragma once

#include <optional>

#include "controller/families/net/changes.h"

namespace lockstep {

// In order of weight.
enum class Trouble : uint8_t { kNone, kSlow, kNarrow, kLossy, kFailed };

// How one pair of a watch is doing now.
class PathHealth {
 public:
  explicit PathHealth(double margin) : changes_(margin) {}

  void add(const ChangeFinder::Reading& reading);
  // `peers_ns` is what the same block takes on other pairs.
  void add_burst(double took_ns, std::optional<double> peers_ns);

  Trouble trouble() const;
  const ChangeFinder& changes() const { return changes_; }
  const ChangeFinder::Reading& latest() const { return latest_; }
  // Each is for the trouble of its kind.
  double lost_share() const { return lost_ / probes_; }
  const std::optional<ChangeFinder::Change>& slowing() const { return slowing_; }
  double burst_ns() const { return burst_ns_; }
  double usual_burst_ns() const { return usual_burst_ns_; }

 private:
  void follow_loss(const ChangeFinder::Reading& reading);

  ChangeFinder changes_;
  ChangeFinder::Reading latest_;
  std::optional<ChangeFinder::Change> slowing_;
  double lost_in_a_row_ = 0;
  // Probes are given up a second late, so an outage's losses go on after it.
  Nanos outage_until_{-1};
  // Of the present run of loss.
  double lost_ = 0;
  double probes_ = 0;
  double clean_probes_ = 0;
  int lossy_readings_ = 0;
  double burst_ns_ = 0;
  double usual_burst_ns_ = 0;
  bool is_narrow_ = false;
};

}  // namespace lockstep
