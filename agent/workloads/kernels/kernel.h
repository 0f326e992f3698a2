#pragma once

#include <map>
#include <memory>
#include <string>

#include "agent/core/run_context.h"
#include "agent/core/workload.h"
#include "proto/kernel.pb.h"

namespace lockstep {

// What one worker has to say beside its meter.
struct KernelOutcome {
  std::map<std::string, std::string> method;
  pb::KernelDetail detail;
};

// All that a kernel is made from, on its worker's thread, once that thread is placed.
struct KernelSetup {
  const pb::KernelJob& job;
  RunContext& context;
  Worker& worker;
  KernelOutcome& outcome;
};

struct TimedBatch {
  Nanos elapsed{};
  uint64_t ops = 0;
  uint64_t bytes = 0;
};

// Work whose operations are too short to time one by one.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Does that many rounds, each of one operation or more, and times them.
  virtual TimedBatch run(uint64_t rounds) = 0;
  // Checks whatever is too costly to check in run(), and adds to the outcome. Off the clock.
  virtual void conclude() {}
};

// Runs the kernel in batches until the phase ends. Each batch gives the histogram one sample, its
// mean time an operation, in steps of `resolution_ns`.
std::unique_ptr<Task> in_batches(std::unique_ptr<Kernel> kernel, const KernelSetup& setup,
                                 double resolution_ns = 1e-3);

// What two successive readings of the clock differ by.
Nanos timer_cost();

// How long the work took, less the timer's own cost.
template <typename Work>
Nanos time_of(Work work) {
  const Nanos cost = timer_cost();
  const Instant start = monotonic_now();
  work();
  return std::max(monotonic_now() - start - cost, 0ns);
}

// Hides a value from the optimiser, at no cost in instructions.
template <typename Word>
[[gnu::always_inline]] inline void make_opaque(Word& word) {
  asm volatile("" : "+r"(word));
}

// Every kernel's answer passes through here, so no compiler can drop the work.
void require_right_answer(bool right, const pb::KernelJob& job);
// For a job whose case this kernel lacks.
Error unknown_variant(const pb::KernelJob& job);

}  // namespace lockstep
