#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>
#include "agent/core/run_context.h"
#include "agent/core/workload.h"
#include "agent/runner/interval_reporter.h"
#include "proto/control.pb.h"

namespace lockstep {

// One group's workers on this agent, with their workload and their clocks.
class WorkerPool {
 public:
  // Makes the workload, which may refuse the job.
  WorkerPool(pb::Group group, RunContext& context);

  std::list<Worker>& workers() { return workers_; }
  bool has_stonewall() const { return group_.stonewall(); }

  // On a worker's own thread.
  std::unique_ptr<Task> prepare(Worker& worker);
  // Calls `on_finished` if this worker's end is the end of the group's time together.
  void run(Task& task, Worker& worker, const std::function<void()>& on_finished);

  // On the phase's thread, in this order, once every worker is prepared. A step of 0 is no
  // intervals.
  void make_gauges();
  void set_start(Instant start_at, Nanos step);
  // Returns when it should be called again, unless a clock stops first.
  Instant report_intervals();
  bool has_clocks() const { return metered_ > 0; }
  bool is_off_clock() const { return off_clock_ == metered_; }
  void read_counters_again();
  // Once the workers' threads have ended.
  pb::Record finish();

  void hear(const pb::Note& note);

  // From any thread. The first stops only workers that have a clock.
  void stop_clocks();
  void stop_all(bool cancelled);
  // Adds the totals, if the meters are all there, and returns the oldest last sign of life.
  Instant sample(pb::Progress& progress, bool with_meters) const;
  bool is_issuing() const;

 private:
  void read_counters();
  void lead_in(Task& task, Worker& worker) const;

  const pb::Group group_;
  RunContext& context_;
  std::unique_ptr<Workload> workload_;
  std::list<Worker> workers_;
  size_t metered_ = 0;
  Instant start_at_;
  // The counters are to be read anew when the clocks start, after a delay or a ramp.
  bool awaits_clocks_ = false;
  Nanos step_{0};
  std::atomic<size_t> finished_ = 0;
  std::atomic<size_t> off_clock_ = 0;
  std::optional<IntervalReporter> intervals_;
  std::vector<pb::Counter> counters_before_;
  Gauges gauges_;
  std::vector<Reading> readings_;
  pb::Record record_;
};

}  // namespace lockstep
