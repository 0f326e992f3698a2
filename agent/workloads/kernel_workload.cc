#include "agent/workloads/kernel_workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "agent/core/placement.h"
#include "agent/probes/cpu_limits.h"
#include "agent/probes/inventory.h"
#include "agent/probes/memory.h"
#include "agent/workloads/cpu/cpu_kernels.h"
#include "agent/workloads/cpu/lapack.h"
#include "agent/workloads/cpu/peak.h"
#include "agent/workloads/kernels/vector_loops.h"
#include "agent/workloads/mem/mem_kernels.h"
#include "agent/workloads/os/os_kernels.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/text.h"

namespace lockstep {
namespace {

struct KernelEntry {
  std::string_view test;
  std::unique_ptr<Task> (*make)(const KernelSetup&);
  // One worker drives a library that makes the threads.
  bool threads_itself = false;
};

constexpr auto kKernelTable = std::to_array<KernelEntry>({
    {"mem.read", make_block_task},      {"mem.write", make_block_task},
    {"mem.randread", make_block_task},  {"mem.randwrite", make_block_task},
    {"mem.copy", make_copy_task},       {"mem.scale", make_stream_task},
    {"mem.add", make_stream_task},      {"mem.triad", make_stream_task},
    {"mem.latency", make_latency_task}, {"mem.caches", make_curve_task},
    {"mem.faults", make_fault_task},    {"cpu.flops", make_flops_task},
    {"cpu.intops", make_intops_task},   {"cpu.linpack", make_linpack_task, true},
    {"os.timer", make_timer_task},      {"os.loop", make_loop_task},
    {"os.call", make_call_task},        {"os.syscall", make_syscall_task},
    {"os.spawn", make_spawn_task},      {"os.switch", make_switch_task},
});

const KernelEntry& find_kernel(const std::string& test) {
  const auto* entry = std::ranges::find(kKernelTable, test, &KernelEntry::test);
  if (entry != kKernelTable.end()) return *entry;
  throw bad_input(fmt::format("the agent has no test '{}'", printable(test)));
}

// The controller explains these limits to users; this guards against any other caller.
void validate_kernel_job(const pb::KernelJob& job) {
  if (job.threads() < 1 || job.threads() > kMaxThreads || job.block() % 8 != 0 ||
      job.block() > std::min(job.size(), kMaxBlockBytes)) {
    throw unsound_order("this kernel job");
  }
  for (const uint32_t cpu : job.cpus()) require_cpu(cpu);
  if (job.has_memory_node()) {
    require_numa_node(job.memory_node());
    require_memory_on_node(job.memory_node(), static_cast<double>(job.size()) * job.threads());
  }
  require_memory(static_cast<double>(job.size()) * job.threads(), "lower --size or --threads");
}

class KernelWorkload final : public Workload {
 public:
  KernelWorkload(pb::KernelJob job, RunContext& context)
      : job_(std::move(job)), context_(context), entry_(find_kernel(job_.test())) {
    validate_kernel_job(job_);
    outcomes_.resize(entry_.threads_itself ? 1 : job_.threads());
  }

  size_t worker_count() const override { return outcomes_.size(); }

  std::unique_ptr<Task> prepare(Worker& worker) override {
    place(worker.index());
    KernelOutcome& outcome = outcomes_[worker.index()];
    outcome.detail.set_clock_hz(measure_clock_hz());
    return entry_.make({.job = job_, .context = context_, .worker = worker, .outcome = outcome});
  }

  void finish(pb::Record& record) override {
    pb::KernelDetail detail = outcomes_.front().detail;
    detail.clear_evidence();
    for (const KernelOutcome& outcome : outcomes_) {
      for (const auto& [name, how] : outcome.method) (*record.mutable_method())[name] = how;
      for (const auto& [name, value] : outcome.detail.evidence()) {
        (*detail.mutable_evidence())[name] += value / static_cast<double>(outcomes_.size());
      }
    }
    (*record.mutable_method())["placement"] = job_.cpus().empty() ? "by the scheduler" : "pinned";
    *record.mutable_detail() = pack(detail);
  }

 private:
  void place(size_t index) const {
    if (!job_.cpus().empty() && entry_.threads_itself) {
      bind_to_cpus({job_.cpus().begin(), job_.cpus().end()});
    } else if (!job_.cpus().empty()) {
      bind_to_cpu(job_.cpus(static_cast<int>(index) % job_.cpus_size()));
    }
    if (job_.has_memory_node()) bind_memory_to_numa_node(job_.memory_node());
  }

  const pb::KernelJob job_;
  RunContext& context_;
  const KernelEntry& entry_;
  std::vector<KernelOutcome> outcomes_;
};

pb::KernelFacts inspect_kernels(const pb::InspectKernels& query, RunContext& /*context*/) {
  std::vector<unsigned> cpus(query.cpus().begin(), query.cpus().end());
  if (cpus.empty()) cpus = usable_cpus();
  pb::KernelFacts facts;
  facts.mutable_cpus()->Add(cpus.begin(), cpus.end());
  facts.set_cores(count_cores(cpus));
  facts.set_cpu_quota(tightest_cpu_quota().value_or(CpuQuota()).cpus);
  facts.set_available_memory_bytes(available_memory_bytes());
  for (const uint64_t bytes : cache_sizes(cpus.front())) facts.add_cache_bytes(bytes);
  if (const auto inventory = take_inventory(); inventory.at("cgroup.memory_limit") != "none") {
    facts.set_memory_scope(inventory.at("host.name") +
                           read_kernel_file("/proc/self/cgroup").value_or(""));
  }
  facts.set_last_cache_bytes(last_cache_bytes(cpus));
  for (const std::string& name : vector_targets()) facts.add_vector_targets(name);
  facts.set_has_cycle_counter(has_cycle_counter());
  try {
    if (query.lapack()) facts.set_lapack_is_threaded(Lapack().is_threaded());
  } catch (const Error& error) {
    facts.set_lapack_problem(printable(error.what()));
  }
  return facts;
}

}  // namespace

Handlers kernel_handlers() {
  return {job_handler<pb::KernelJob, KernelWorkload>(), query_handler(inspect_kernels)};
}

}  // namespace lockstep
