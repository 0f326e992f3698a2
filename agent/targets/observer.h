#pragma once

#include "agent/core/run_context.h"
#include "agent/core/workload.h"
#include "proto/control.pb.h"

namespace lockstep {

// The phase of an agent on the server: no workers, only the machine's counters.
class Observer final : public Workload {
 public:
  Observer(const pb::ObserveJob& /*job*/, RunContext& /*context*/) {}

  size_t worker_count() const override { return 0; }
  std::unique_ptr<Task> prepare(Worker& /*worker*/) override { return nullptr; }
  std::vector<pb::Counter> read_counters() override;
  void finish(pb::Record& record) override;
};

}  // namespace lockstep
