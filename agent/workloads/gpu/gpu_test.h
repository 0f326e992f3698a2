#pragma once

#include <memory>

#include "agent/workloads/gpu/devices.h"

namespace lockstep {

// One command that a device runs over and over.
class GpuTest {
 public:
  struct Work {
    uint64_t ops = 1;
    uint64_t bytes = 0;
  };

  virtual ~GpuTest() = default;

  // Queues the command, and does not wait.
  virtual void enqueue(cl::Event& done) = 0;
  virtual Work work() const = 0;
  // Doubles the command's work, if it can.
  virtual bool lengthen() { return false; }
  // Wipes what the commands so far have produced.
  virtual void wipe() = 0;
  // Whether the `commands` since then have produced what they should.
  virtual bool is_right(uint64_t commands) = 0;
};

std::unique_ptr<GpuTest> make_gpu_arithmetic(const GpuQueue& on, pb::GpuJob::Test test);
std::unique_ptr<GpuTest> make_gpu_triad(const GpuQueue& on, uint64_t size);
std::unique_ptr<GpuTest> make_gpu_transfer(const GpuQueue& on, uint64_t size, bool upload);
std::unique_ptr<GpuTest> make_gpu_launch(const GpuQueue& on);

}  // namespace lockstep
