#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "common/clock.h"

namespace lockstep {

// Finds where one pair's round trip or loss changed, interval by interval, in bounded memory.
// Times count from the start.
class ChangeFinder {
 public:
  struct Reading {
    Nanos from{0};
    Nanos to{0};
    double answered = 0;
    double lost = 0;
    // Of those that were answered.
    double median_ns = 0;
  };

  struct Change {
    Nanos from{0};
    Nanos to{0};
    bool unending = true;
    // Round trips; or 0, and the share that was lost.
    double before = 0;
    double during = 0;
  };

  // A round trip has changed when its speed is this share below the other's, from 0 to 1.
  explicit ChangeFinder(double margin) : margin_(margin) {}

  void add(const Reading& reading);
  std::vector<Change> latency_changes() const;
  std::vector<Change> losses() const;

 private:
  struct LossRun {
    Nanos from{0};
    Nanos to{0};
    double lost = 0;
    double probes = 0;
    double probes_since = 0;

    std::optional<Change> as_change(Nanos now) const;
  };

  bool differs(double one_ns, double other_ns) const;
  void add_latency(const Reading& reading);
  void change_level();
  void add_loss(const Reading& reading);

  double margin_;
  Nanos now_{0};
  // The latest medians at the present level, and the readings since that have all been off it.
  std::deque<double> level_;
  std::vector<Reading> doubters_;
  std::vector<Change> latency_changes_;
  std::optional<LossRun> loss_run_;
  std::vector<Change> losses_;
};

}  // namespace lockstep
