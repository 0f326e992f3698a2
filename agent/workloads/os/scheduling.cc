// What it costs to make a process or a thread, and to switch between two.
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "agent/core/placement.h"
#include "agent/workloads/os/os_kernels.h"

namespace lockstep {
namespace {

bool wants_process(const pb::KernelJob& job) {
  if (job.variant() != "process" && job.variant() != "thread") throw unknown_variant(job);
  return job.variant() == "process";
}

bool fork_and_reap() {
  constexpr int kChildStatus = 42;
  const pid_t child = checked(::fork(), "start a process");
  if (child == 0) ::_exit(kChildStatus);
  int status = 0;
  return TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) == child && WIFEXITED(status) &&
         WEXITSTATUS(status) == kChildStatus;
}

bool start_and_join_thread() {
  bool ran = false;
  std::thread([&] { ran = true; }).join();
  return ran;
}

// Sends a token down one pipe, and says whether it came back from the other.
bool pass_token(int to, int from) {
  char token = 't';
  if (TEMP_FAILURE_RETRY(::write(to, &token, 1)) != 1) return false;
  token = 0;
  return TEMP_FAILURE_RETRY(::read(from, &token, 1)) == 1 && token == 't';
}

// Returns each token, until it gets a zero.
void echo_tokens(int from, int to) {
  char token = 0;
  while (TEMP_FAILURE_RETRY(::read(from, &token, 1)) == 1 && token != 0) {
    if (TEMP_FAILURE_RETRY(::write(to, &token, 1)) != 1) return;
  }
}

// Two parties on one CPU pass a token, so each pass is a write, a switch and a read. Each batch
// also times that write and read with no switch between, and takes them out.
class SwitchKernel final : public Kernel {
 public:
  explicit SwitchKernel(const KernelSetup& setup) : setup_(setup) {
    // The partner inherits the binding.
    if (setup.job.cpus().empty()) bind_to_cpu(checked(::sched_getcpu(), "find the current CPU"));
    if (!wants_process(setup.job)) {
      thread_ = std::jthread(echo_tokens, out_.first.get(), back_.second.get());
      return;
    }
    const pid_t parent = ::getpid();
    process_ = checked(::fork(), "start a process");
    if (process_ == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (::getppid() == parent) echo_tokens(out_.first.get(), back_.second.get());
      ::_exit(0);
    }
    // So that the partner's death ends our read.
    back_.second.reset();
  }
  SwitchKernel(const SwitchKernel&) = delete;
  SwitchKernel& operator=(const SwitchKernel&) = delete;

  ~SwitchKernel() override {
    // Closing the pipe would not do: another worker's child may hold it open too.
    const char quit = 0;
    const bool told = TEMP_FAILURE_RETRY(::write(out_.second.get(), &quit, 1)) == 1;
    if (process_ <= 0) return;
    if (!told) ::kill(process_, SIGKILL);
    TEMP_FAILURE_RETRY(::waitpid(process_, nullptr, 0));
  }

  TimedBatch run(uint64_t rounds) override {
    const Nanos trips = time_passes(rounds, out_.second.get(), back_.first.get());
    const Nanos pipe = time_passes(rounds, alone_.second.get(), alone_.first.get());
    trip_ps_.add(trips.count() * 1000 / rounds);
    pipe_ps_.add(pipe.count() * 1000 / rounds);
    return {std::max(trips - 2 * pipe, 0ns), 2 * rounds, 0};
  }

  void conclude() override {
    auto& evidence = *setup_.outcome.detail.mutable_evidence();
    evidence["round_trip_ns"] = trip_ps_.percentile(0.5) / 1000;
    evidence["pipe_cost_ns"] = pipe_ps_.percentile(0.5) / 1000;
  }

 private:
  Nanos time_passes(uint64_t count, int to, int from) const {
    bool right = true;
    const Nanos elapsed = time_of([&] {
      for (; right && count > 0; --count) right = pass_token(to, from);
    });
    if (!right) throw failure("os.switch lost its partner; see what ends processes on this host");
    return elapsed;
  }

  KernelSetup setup_;
  DescriptorPair out_ = make_pipe();
  DescriptorPair back_ = make_pipe();
  DescriptorPair alone_ = make_pipe();
  Histogram trip_ps_;
  Histogram pipe_ps_;
  pid_t process_ = 0;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Task> make_spawn_task(const KernelSetup& setup) {
  return repeat_operation(setup, wants_process(setup.job) ? fork_and_reap : start_and_join_thread);
}

std::unique_ptr<Task> make_switch_task(const KernelSetup& setup) {
  return in_batches(std::make_unique<SwitchKernel>(setup), setup);
}

}  // namespace lockstep
