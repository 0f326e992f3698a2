#pragma once

#include <memory>
#include <vector>

#include "agent/core/worker.h"
#include "agent/probes/counter.h"
#include "agent/probes/gauges.h"
#include "common/any.h"
#include "proto/record.pb.h"

namespace lockstep {

// One worker's part in a phase. It is made, run and destroyed on that worker's thread.
class Task {
 public:
  virtual ~Task() = default;

  // For a workload with a ramp: work that no meter counts, until about that instant.
  virtual void ramp(Instant /*until*/) {}
  // The timed work, flush included. It returns when done, or soon after Worker::running() fails.
  virtual void run() = 0;
  // Work that matters later, done once every clock on every host has stopped.
  virtual void settle() {}
};

// One agent's part in a phase. Its constructor takes the job and the RunContext, refuses what is
// wrong with bad_input, and prepares what the workers share. Anything that throws fails the phase.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual size_t worker_count() const = 0;
  // From the phase's start, its workers wait and then ramp. Their clocks start after both.
  virtual Nanos delay() const { return 0ns; }
  virtual Nanos ramp() const { return 0ns; }
  // Called on every worker's thread at once, off the clock.
  virtual std::unique_ptr<Task> prepare(Worker& worker) = 0;
  // The kernel's cumulative counters, read just before the start and after the last clock stops.
  virtual std::vector<pb::Counter> read_counters() { return {}; }
  // Asked once every worker is prepared.
  virtual Gauges gauges() { return {}; }
  // For a workload that the controller steers: takes a Note, on the runner's main thread.
  virtual void hear(const Any& /*note*/) {}
  // Sends one back, from any thread.
  std::function<void(const Any&)> tell;
  // Adds the method and the detail, after every Task is gone.
  virtual void finish(pb::Record& /*record*/) {}
};

}  // namespace lockstep
