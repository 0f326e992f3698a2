#include "agent/workloads/gpu/gpu_workload.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/core/placement.h"
#include "agent/probes/memory.h"
#include "agent/probes/pci_gpus.h"
#include "agent/workloads/gpu/gpu_test.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

// Long enough to drown the cost of a launch, and far below a display driver's watchdog.
constexpr Nanos kCommandTime = 10ms;

// By the device's clock.
struct CommandTimes {
  Nanos waited;
  Nanos ran;
};

CommandTimes await_command(const cl::Event& done) {
  done.wait();
  const cl_ulong queued = done.getProfilingInfo<CL_PROFILING_COMMAND_QUEUED>();
  const cl_ulong start = std::max(queued, done.getProfilingInfo<CL_PROFILING_COMMAND_START>());
  const cl_ulong end = std::max(start, done.getProfilingInfo<CL_PROFILING_COMMAND_END>());
  return {.waited = Nanos(start - queued), .ran = Nanos(end - start)};
}

std::unique_ptr<GpuTest> make_gpu_test(const GpuQueue& on, const pb::GpuJob& job) {
  switch (job.test()) {
    case pb::GpuJob::TRIAD:
      return make_gpu_triad(on, job.size());
    case pb::GpuJob::UPLOAD:
    case pb::GpuJob::DOWNLOAD:
      return make_gpu_transfer(on, job.size(), job.test() == pb::GpuJob::UPLOAD);
    case pb::GpuJob::LAUNCH:
      return make_gpu_launch(on);
    default:
      return make_gpu_arithmetic(on, job.test());
  }
}

template <typename Action>
auto on_device(const Gpu& gpu, Action action) {
  try {
    return action();
  } catch (const cl::Error& error) {
    throw explain_gpu_error(error, gpu.label);
  }
}

class GpuTask final : public Task {
 public:
  GpuTask(const Gpu& gpu, const pb::GpuJob& job, Worker& worker, pb::GpuDetail::Device& detail)
      : on_(gpu),
        test_(make_gpu_test(on_, job)),
        times_launches_(job.test() == pb::GpuJob::LAUNCH),
        worker_(worker),
        meter_(worker.add_meter(std::to_string(worker.index()))),
        detail_(detail) {
    warm_up(Nanos(job.warmup_ns()));
  }

  void run() override {
    on_device(on_.gpu, [this] { keep_busy(); });
  }

  void settle() override {
    on_device(on_.gpu, [this] { require_right(commands_); });
  }

 private:
  struct Pending {
    cl::Event done;
    Instant queued_at;
  };

  Nanos run_once() {
    worker_.show_life();
    cl::Event done;
    test_->enqueue(done);
    return await_command(done).ran;
  }

  void warm_up(Nanos length) {
    test_->wipe();
    // A driver may compile at the first launch.
    run_once();
    require_right(1);
    const Instant until = monotonic_now() + length;
    // The shorter of two, since one may be interrupted.
    while ((std::min(run_once(), run_once()) < kCommandTime && test_->lengthen()) ||
           monotonic_now() < until) {
    }
    test_->wipe();
    on_.queue.finish();
  }

  // The next command is always in the queue, so that the device never waits for the host. A launch
  // is timed on an idle device.
  void keep_busy() {
    std::array<Pending, 2> pending;
    const uint64_t depth = times_launches_ ? 1 : pending.size();
    const GpuTest::Work work = test_->work();
    Instant now = monotonic_now();
    Instant ended_at = now;
    for (uint64_t ended = 0; ended == 0 || ended < commands_ || worker_.running(now); ++ended) {
      while (commands_ < ended + depth && (commands_ == 0 || worker_.running(now))) {
        Pending& next = pending[commands_++ % depth];
        next.queued_at = monotonic_now();
        test_->enqueue(next.done);
        on_.queue.flush();
      }
      const Pending& oldest = pending[ended % depth];
      const CommandTimes times = await_command(oldest.done);
      now = monotonic_now();
      // The device's clock is tied to the host's at each command, so the two cannot drift apart.
      ended_at = std::clamp(oldest.queued_at + times.waited + times.ran, ended_at, now);
      if (times_launches_) meter_.sample(times.waited.count());
      if (work.bytes > 0) meter_.sample(times.ran.count());
      meter_.count(work.ops, work.bytes);
      meter_.mark(ended_at);
      detail_.set_busy_ns(detail_.busy_ns() + times.ran.count());
    }
    // An idle link slows down to save power.
    detail_.set_reduced_link(reduced_pci_link(on_.gpu.facts.bus_address()));
  }

  void require_right(uint64_t commands) {
    if (test_->is_right(commands)) return;
    throw failure(fmt::format(
        "{} gave a wrong answer; check its memory's error counts, its cooling and its driver",
        on_.gpu.label));
  }

  GpuQueue on_;
  std::unique_ptr<GpuTest> test_;
  bool times_launches_;
  Worker& worker_;
  Meter& meter_;
  pb::GpuDetail::Device& detail_;
  uint64_t commands_ = 0;
};

class GpuWorkload final : public Workload {
 public:
  GpuWorkload(pb::GpuJob job, RunContext& /*context*/)
      : job_(std::move(job)), gpus_(find_gpus(job_.any_type())) {
    const bool transfers = job_.test() == pb::GpuJob::UPLOAD || job_.test() == pb::GpuJob::DOWNLOAD;
    const uint64_t step = 4 * kKiB * (transfers ? 1 : 3);
    const bool needs_size = transfers || job_.test() == pb::GpuJob::TRIAD;
    if (!pb::GpuJob::Test_IsValid(job_.test()) || job_.devices().empty() ||
        job_.size() % step != 0 || (needs_size && job_.size() == 0)) {
      throw bad_input("the GPU job is malformed");
    }
    double host_copies = 0;
    for (const uint32_t index : job_.devices()) {
      if (index >= gpus_.size()) {
        throw failure(fmt::format("device {} has gone; see the kernel's log for why", index));
      }
      host_copies += (transfers ? 1 : 0) + (gpus_[index].facts.is_processor() ? 1 : 0);
      detail_.add_devices();
    }
    require_memory(host_copies * static_cast<double>(job_.size()), "lower --size");
  }

  size_t worker_count() const override { return job_.devices_size(); }

  std::unique_ptr<Task> prepare(Worker& worker) override {
    const int place = static_cast<int>(worker.index());
    const Gpu& gpu = gpus_[job_.devices(place)];
    // Pinned memory on the far socket would make a sound card look slow.
    if (!try_to_bind_to_numa_node(pci_numa_node(gpu.facts.bus_address()))) all_beside_ = false;
    return on_device(gpu, [&] {
      return std::make_unique<GpuTask>(gpu, job_, worker, *detail_.mutable_devices(place));
    });
  }

  void finish(pb::Record& record) override {
    auto& method = *record.mutable_method();
    method["clock"] = "the device's";
    method["driver"] = gpus_[job_.devices(0)].facts.driver();
    method["placement"] = all_beside_ ? "on each device's NUMA node" : "by the scheduler";
    *record.mutable_detail() = pack(detail_);
  }

 private:
  const pb::GpuJob job_;
  const std::vector<Gpu> gpus_;
  pb::GpuDetail detail_;
  std::atomic<bool> all_beside_ = true;
};

pb::GpuFacts inspect_gpus(const pb::InspectGpus& query, RunContext& /*context*/) {
  pb::GpuFacts facts;
  try {
    for (const Gpu& gpu : find_gpus(query.any_type())) *facts.add_devices() = gpu.facts;
  } catch (const Error& error) {
    facts.set_problem(printable(error.what()));
  }
  return facts;
}

}  // namespace

Handlers gpu_handlers() {
  return {job_handler<pb::GpuJob, GpuWorkload>(), query_handler(inspect_gpus)};
}

}  // namespace lockstep
