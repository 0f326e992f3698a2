#include "agent/probes/kernel_text.h"
#include "agent/probes/memory_modules.h"
#include "agent/workloads/kernels/vector_loops.h"
#include "agent/workloads/mem/mem_kernels.h"
#include "common/units.h"

namespace lockstep {
namespace {

StreamOperation stream_operation_of(const std::string& test) {
  if (test == "mem.copy") return StreamOperation::kCopy;
  if (test == "mem.scale") return StreamOperation::kScale;
  return test == "mem.add" ? StreamOperation::kAdd : StreamOperation::kTriad;
}

// An operation is one element. By STREAM's rules it counts 8 bytes for each array that the formula
// names, whatever else the hardware moves.
class StreamKernel final : public Kernel {
 public:
  explicit StreamKernel(const KernelSetup& setup)
      : setup_(setup),
        loops_(vector_loops(setup.job.vector_target())),
        operation_(stream_operation_of(setup.job.test())),
        arrays_(operation_ >= StreamOperation::kAdd ? 3 : 2),
        length_(setup.job.size() / arrays_ / sizeof(double) / kStreamStepElements *
                kStreamStepElements),
        buffer_(arrays_ * (length_ + kStagger) * sizeof(double)),
        out_(elements_of<double>(buffer_).data()),
        a_(out_ + length_ + kStagger),
        b_(out_ + (arrays_ - 1) * (length_ + kStagger)) {
    if (length_ == 0) throw bad_input("the arrays are too short; raise --size to 4k or more");
    for_each_index(length_, setup.worker, [&](size_t i) {
      b_[i] = static_cast<double>(i % 509);
      a_[i] = static_cast<double>(1 + i % 1021);
    });
    setup.outcome.method["vector_target"] = loops_.name;
    setup.outcome.method["stores"] = setup.job.streaming_stores() ? "streaming" : "cached";
    describe_memory(setup);
  }

  TimedBatch run(uint64_t rounds) override {
    const uint64_t elements = rounds * kStreamStepElements;
    const Nanos elapsed = time_of([&] {
      for (const uint64_t end = done_ + elements; done_ < end;) {
        const size_t at = done_ % length_;
        const size_t count = std::min(end - done_, length_ - at);
        loops_.stream(operation_, out_ + at, a_ + at, b_ + at, count,
                      setup_.job.streaming_stores());
        done_ += count;
      }
    });
    return {elapsed, elements, elements * arrays_ * sizeof(double)};
  }

  void conclude() override {
    bool right = true;
    for_each_index(std::min(done_, length_), setup_.worker,
                   [&](size_t i) { right = right && out_[i] == expected(i); });
    require_right_answer(right, setup_.job);
  }

 private:
  // Keeps equal indices of the arrays out of one cache set and one memory bank.
  static constexpr size_t kStagger = 168;

  double expected(size_t i) const {
    if (operation_ == StreamOperation::kCopy) return a_[i];
    if (operation_ == StreamOperation::kScale) return kStreamScalar * a_[i];
    return a_[i] + (operation_ == StreamOperation::kAdd ? 1 : kStreamScalar) * b_[i];
  }

  KernelSetup setup_;
  const VectorLoops& loops_;
  StreamOperation operation_;
  uint64_t arrays_;
  uint64_t length_;
  Buffer buffer_;
  double* out_;
  double* a_;
  // The same as a_ where the formula has one input.
  double* b_;
  uint64_t done_ = 0;
};

}  // namespace

std::unique_ptr<Task> make_stream_task(const KernelSetup& setup) {
  return in_batches(std::make_unique<StreamKernel>(setup), setup);
}

void describe_memory(const KernelSetup& setup) {
  if (setup.worker.index() != 0) return;
  const auto huge_kib = read_keyed_number("/proc/self/smaps_rollup", "AnonHugePages:");
  setup.outcome.method["huge_pages"] =
      huge_kib.value_or(0) * kKiB * 2 >= setup.job.size() ? "yes" : "no";
  const MemoryModules modules = read_memory_modules();
  setup.outcome.detail.set_theoretical(modules.bytes_per_s);
  if (modules.bytes_per_s > 0) setup.outcome.method["peak_assumes"] = modules.description();
}

}  // namespace lockstep
