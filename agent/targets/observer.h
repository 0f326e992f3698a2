#pragma once

#include <optional>

#include "agent/core/run_context.h"
#include "agent/core/workload.h"
#include "agent/probes/backing.h"
#include "proto/control.pb.h"

namespace lockstep {

// A run's state: what lies beneath the clients' target on this server, once EvictFiles has said.
struct ObservedTarget {
  std::optional<Backing> backing;
};

// The phase of an agent on the server: no workers, only the machine's counters.
class Observer final : public Workload {
 public:
  Observer(const pb::ObserveJob& job, RunContext& context);

  size_t worker_count() const override { return 0; }
  std::unique_ptr<Task> prepare(Worker& /*worker*/) override { return nullptr; }
  std::vector<pb::Counter> read_counters() override;
  Gauges gauges() override;
  void finish(pb::Record& record) override;

 private:
  // Nothing where they keep no count.
  std::optional<BlockDevices> disks_;
  bool only_the_targets_ = false;
};

}  // namespace lockstep
