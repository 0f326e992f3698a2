#include "agent/workloads/cpu/peak.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "agent/core/placement.h"
#include "agent/probes/cpu_identity.h"
#include "common/text.h"

namespace lockstep {
namespace {

// How many instructions of each kind a core can start in a cycle.
struct CoreDesign {
  // A wider vector takes a pipe for several cycles.
  size_t pipe_bytes;
  double multiply_add_pipes;
  double vector_integer_pipes;
  double scalar_integer_pipes;
};

std::optional<CoreDesign> amd_design(const CpuIdentity& cpu) {
  if (cpu.family == 0x17) return CoreDesign{cpu.model < 0x30 ? 16U : 32U, 2, 4, 4};
  if (cpu.family == 0x19) return CoreDesign{32, 2, 4, 4};
  // Of Zen 5, only the server parts are sure to have the full width.
  if (cpu.family == 0x1a && cpu.model < 0x20) return CoreDesign{64, 2, 4, 6};
  return std::nullopt;
}

std::optional<CoreDesign> intel_design(const CpuIdentity& cpu, size_t vector_bytes) {
  const std::set<unsigned> haswell_to_comet_lake = {0x3c, 0x3d, 0x3f, 0x45, 0x46, 0x47, 0x4e,
                                                    0x4f, 0x56, 0x5e, 0x8e, 0x9e, 0xa5};
  const std::set<unsigned> sapphire_to_granite_rapids = {0x8f, 0xcf, 0xad};
  if (cpu.family != 6) return std::nullopt;
  if (haswell_to_comet_lake.contains(cpu.model)) return CoreDesign{32, 2, 3, 4};
  const bool recent = sapphire_to_granite_rapids.contains(cpu.model);
  const bool skylake = cpu.model == 0x55;
  if (!recent && !skylake && cpu.model != 0x6a) return std::nullopt;
  const double scalar_pipes = recent ? 5 : 4;
  if (vector_bytes < 64) return CoreDesign{32, 2, 3, scalar_pipes};
  // The cheaper Skylake servers have one 512-bit unit, and only their names tell them apart.
  const bool named_dear = cpu.name.find("Platinum") != std::string::npos ||
                          cpu.name.find("Gold 6") != std::string::npos;
  if (skylake && !named_dear) return std::nullopt;
  return CoreDesign{64, 2, 2, scalar_pipes};
}

std::optional<CoreDesign> design_of(const CpuIdentity& cpu, size_t vector_bytes) {
  if (cpu.vendor == "AuthenticAMD") return amd_design(cpu);
  if (cpu.vendor == "GenuineIntel") return intel_design(cpu, vector_bytes);
  return std::nullopt;
}

size_t cores_at_work(const pb::KernelJob& job) {
  std::vector<unsigned> cpus(job.cpus().begin(), job.cpus().end());
  if (cpus.empty()) cpus = usable_cpus();
  cpus.resize(std::min<size_t>(cpus.size(), job.threads()));
  return count_cores(cpus);
}

}  // namespace

double measure_clock_hz() {
#if defined(__x86_64__) || defined(__aarch64__)
  constexpr uint64_t kTurns = 4096;
  constexpr uint64_t kAddsPerTurn = 64;
  Nanos least = Nanos::max();
  for (const Instant deadline = monotonic_now() + 3ms;
       least == Nanos::max() || monotonic_now() < deadline;) {
    least = std::min(least, time_of([] {
                       uint64_t sum = 0;
                       // In a register, since some cores add small constants in no time at all.
                       uint64_t step = monotonic_now().time_since_epoch().count();
                       for (uint64_t turn = 0; turn < kTurns; ++turn) {
#pragma GCC unroll 64
                         for (uint64_t add = 0; add < kAddsPerTurn; ++add) {
                           sum += step;
                           make_opaque(sum);
                         }
                       }
                     }));
  }
  return least > 0ns ? kTurns * kAddsPerTurn / to_seconds(least) : 0;
#else
  return 0;
#endif
}

void describe_peak(const KernelSetup& setup, const VectorLoops& loops, Arithmetic arithmetic,
                   size_t lanes) {
  if (setup.worker.index() != 0) return;
  const size_t vector_bytes = lanes > 1 ? loops.vector_bytes : 1;
  const std::optional<CoreDesign> design = design_of(read_cpu_identity(), vector_bytes);
  const double clock_hz = setup.outcome.detail.clock_hz();
  const bool floating = arithmetic == Arithmetic::kFloat;
  std::string& assumes = setup.outcome.method["peak_assumes"];
  if (!design || clock_hz == 0 || (floating && !loops.fused)) {
    assumes = "unknown for this core and these instructions";
    return;
  }
  double pipes = lanes > 1 ? design->vector_integer_pipes : design->scalar_integer_pipes;
  if (floating) pipes = design->multiply_add_pipes;
  pipes /= static_cast<double>(std::max<size_t>(1, vector_bytes / design->pipe_bytes));
  const size_t cores = cores_at_work(setup.job);
  setup.outcome.detail.set_theoretical(static_cast<double>(cores * lanes) * clock_hz * pipes *
                                       (floating ? 2 : 1));
  assumes = fmt::format("{} x the measured clock x {} instructions a cycle x {}{}",
                        counted(cores, "core"), pipes, counted(lanes, "lane"),
                        floating ? " x 2 for a fused multiply-add" : "");
}

}  // namespace lockstep
