#include <array>
#include <numeric>

#include "agent/workloads/cpu/cpu_kernels.h"
#include "agent/workloads/cpu/peak.h"
#include "agent/workloads/kernels/vector_loops.h"

namespace lockstep {
namespace {

// Steps a round: enough to drown the call, and few enough that f32 counts them exactly.
constexpr uint64_t kChainSteps = 8192;
// A vector unit finishes an operation in some picoseconds.
constexpr double kFemtosecond = 1e-6;

// Repeats a calculation that says whether its answer was the known one.
std::unique_ptr<Task> repeat_calculation(const KernelSetup& setup, uint64_t ops_per_round,
                                         std::function<bool()> round) {
  const auto repeat = [round = std::move(round)](uint64_t rounds) {
    bool right = true;
    for (uint64_t i = 0; i < rounds; ++i) right = round() && right;
    return right;
  };
  return repeat_rounds(setup, ops_per_round, repeat, kFemtosecond);
}

}  // namespace

uint32_t mix_scalar_chains(uint64_t steps, uint32_t seed) {
  std::array<uint32_t, kChains> chains{};
#pragma GCC unroll 12
  for (unsigned chain = 0; chain < kChains; ++chain) chains[chain] = seed + chain;
#pragma GCC unroll 4
  for (; steps > 0; --steps) {
#pragma GCC unroll 6
    for (unsigned pair = 0; pair < kChains; pair += 2) {
      chains[pair] += chains[pair + 1];
      make_opaque(chains[pair]);
      chains[pair + 1] ^= chains[pair];
    }
  }
  uint32_t sum = 0;
#pragma GCC unroll 12
  for (unsigned chain = 0; chain < kChains; ++chain) sum += chains[chain];
  return sum;
}

std::unique_ptr<Task> make_flops_task(const KernelSetup& setup) {
  const VectorLoops& loops = vector_loops(setup.job.vector_target());
  const std::map<std::string, std::pair<VectorLoops::Multiply, size_t>> variants = {
      {"f64", {loops.f64, loops.vector_bytes / sizeof(double)}},
      {"f32", {loops.f32, loops.vector_bytes / sizeof(float)}},
      {"f64-scalar", {loops.f64_scalar, 1}},
      {"f32-scalar", {loops.f32_scalar, 1}}};
  if (!variants.contains(setup.job.variant())) throw unknown_variant(setup.job);
  const auto [loop, lanes] = variants.at(setup.job.variant());
  setup.outcome.method["vector_target"] = loops.name;
  describe_peak(setup, loops, Arithmetic::kFloat, lanes);
  constexpr uint64_t kAnswer = kChains * kChainSteps + kChains * (kChains - 1) / 2;
  const auto round = [multiply = loop] { return multiply(kChainSteps, 1, 1) == kAnswer; };
  return repeat_calculation(setup, 2 * lanes * kChains * kChainSteps, round);
}

std::unique_ptr<Task> make_intops_task(const KernelSetup& setup) {
  const VectorLoops& loops = vector_loops(setup.job.vector_target());
  const bool scalar = setup.job.variant() == "i32-scalar";
  if (!scalar && setup.job.variant() != "i32") throw unknown_variant(setup.job);
  const size_t lanes = scalar ? 1 : loops.vector_bytes / sizeof(uint32_t);
  if (!scalar) setup.outcome.method["vector_target"] = loops.name;
  describe_peak(setup, loops, Arithmetic::kInteger, lanes);
  // Each form is checked against the other.
  constexpr uint32_t kSeed = 2463534242;
  const auto round = [mix = scalar ? mix_scalar_chains : loops.i32,
                      answer = (scalar ? loops.i32 : mix_scalar_chains)(kChainSteps, kSeed)] {
    return mix(kChainSteps, kSeed) == answer;
  };
  return repeat_calculation(setup, lanes * kChains * kChainSteps, round);
}

}  // namespace lockstep
