// Highway includes this file once for each instruction set.
#include "agent/workloads/kernels/vector_loops.h"

#include <algorithm>
#include <utility>

#include "common/error.h"
#include "common/text.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "agent/workloads/kernels/vector_loops.cc"
#include <hwy/foreach_target.h>
// It must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lockstep::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <bool kStreaming, typename Vector, typename Tag, typename Lane>
HWY_INLINE void put(Vector vector, Tag tag, Lane* to) {
  if constexpr (kStreaming) {
    hn::Stream(vector, tag, to);
  } else {
    hn::StoreU(vector, tag, to);
  }
}

template <StreamOperation kOperation, bool kStreaming>
void stream_loop(double* out, const double* a, const double* b, size_t count) {
  const hn::ScalableTag<double> tag;
  const size_t lanes = hn::Lanes(tag);
  const auto scalar = hn::Set(tag, kStreamScalar);
  for (size_t group = 0; group < count; group += 4 * lanes) {
#pragma GCC unroll 4
    for (size_t part = 0; part < 4; ++part) {
      const size_t i = group + part * lanes;
      auto value = hn::Load(tag, a + i);
      if constexpr (kOperation == StreamOperation::kScale) value = hn::Mul(scalar, value);
      if constexpr (kOperation == StreamOperation::kAdd)
        value = hn::Add(value, hn::Load(tag, b + i));
      if constexpr (kOperation == StreamOperation::kTriad) {
        value = hn::MulAdd(scalar, hn::Load(tag, b + i), value);
      }
      put<kStreaming>(value, tag, out + i);
    }
  }
}

template <bool kStreaming>
void stream_any(StreamOperation operation, double* out, const double* a, const double* b,
                size_t count) {
  using enum StreamOperation;
  if (operation == kCopy) stream_loop<kCopy, kStreaming>(out, a, b, count);
  if (operation == kScale) stream_loop<kScale, kStreaming>(out, a, b, count);
  if (operation == kAdd) stream_loop<kAdd, kStreaming>(out, a, b, count);
  if (operation == kTriad) stream_loop<kTriad, kStreaming>(out, a, b, count);
}

void stream(StreamOperation operation, double* out, const double* a, const double* b, size_t count,
            bool streaming) {
  (streaming ? stream_any<true> : stream_any<false>)(operation, out, a, b, count);
  if (streaming) hwy::FlushStream();
}

uint64_t read_blocks(const uint64_t* words, BlockWalk& walk, uint64_t count) {
  const hn::ScalableTag<uint64_t> tag;
  const size_t lanes = hn::Lanes(tag);
  // A copy, so that it can live in registers.
  BlockWalk local = walk;
  const size_t in_vectors = local.block_words - local.block_words % (2 * lanes);
  auto even = hn::Zero(tag);
  auto odd = hn::Zero(tag);
  uint64_t rest = 0;
  uint64_t firsts = 0;
  for (; count > 0; --count) {
    const uint64_t first = local.next();
    const uint64_t* block = words + first;
    firsts += first;
    for (size_t i = 0; i < in_vectors; i += 2 * lanes) {
      even = hn::Add(even, hn::LoadU(tag, block + i));
      odd = hn::Add(odd, hn::LoadU(tag, block + i + lanes));
    }
    for (size_t i = in_vectors; i < local.block_words; ++i) rest += block[i];
  }
  walk = local;
  return hn::GetLane(hn::SumOfLanes(tag, hn::Add(even, odd))) + rest - firsts * local.block_words;
}

template <bool kStreaming>
void write_loop(uint64_t* words, BlockWalk& walk, uint64_t count) {
  const hn::ScalableTag<uint64_t> tag;
  const size_t lanes = hn::Lanes(tag);
  BlockWalk local = walk;
  const size_t in_vectors = local.block_words - local.block_words % lanes;
  for (; count > 0; --count) {
    const uint64_t first = local.next();
    uint64_t* block = words + first;
    const auto stamp = hn::Set(tag, ~first);
    for (size_t i = 0; i < in_vectors; i += lanes) put<kStreaming>(stamp, tag, block + i);
    for (size_t i = in_vectors; i < local.block_words; ++i) block[i] = ~first;
  }
  walk = local;
}

void write_blocks(uint64_t* words, BlockWalk& walk, uint64_t count, bool streaming) {
  (streaming ? write_loop<true> : write_loop<false>)(words, walk, count);
  if (streaming) hwy::FlushStream();
}

// The chains are arguments because some targets' vectors can't be put in an array.
template <typename Tag, typename Vector, typename... Chains>
HWY_INLINE double multiply_chains(Tag tag, uint64_t steps, Vector factor, Vector term,
                                  Chains... chains) {
#pragma GCC unroll 4
  for (; steps > 0; --steps) ((chains = hn::MulAdd(chains, factor, term)), ...);
  auto sum = hn::Zero(tag);
  ((sum = hn::Add(sum, chains)), ...);
  return hn::GetLane(hn::SumOfLanes(tag, sum)) / static_cast<double>(hn::Lanes(tag));
}

template <typename Tag, unsigned... kChain>
HWY_INLINE double multiply_from(uint64_t steps, double factor, double term,
                                std::integer_sequence<unsigned, kChain...> /*chains*/) {
  using Lane = hn::TFromD<Tag>;
  const Tag tag;
  return multiply_chains(tag, steps, hn::Set(tag, static_cast<Lane>(factor)),
                         hn::Set(tag, static_cast<Lane>(term)), hn::Set(tag, Lane{kChain})...);
}

template <typename Tag>
double multiply(uint64_t steps, double factor, double term) {
  return multiply_from<Tag>(steps, factor, term, std::make_integer_sequence<unsigned, kChains>());
}

template <typename Vector, typename... Rest>
HWY_INLINE void mix_pairs(Vector& x, Vector& y, Rest&... rest) {
  x = hn::Add(x, y);
  y = hn::Xor(y, x);
  if constexpr (sizeof...(rest) > 0) mix_pairs(rest...);
}

template <typename... Chains>
HWY_INLINE uint32_t mix_chains(uint64_t steps, Chains... chains) {
  const hn::ScalableTag<uint32_t> tag;
#pragma GCC unroll 4
  for (; steps > 0; --steps) mix_pairs(chains...);
  auto sum = hn::Zero(tag);
  ((sum = hn::Add(sum, chains)), ...);
  HWY_ALIGN uint32_t lanes[hn::MaxLanes(tag)];  // NOLINT(*-avoid-c-arrays): Highway's idiom
  hn::Store(sum, tag, lanes);
  uint64_t total = 0;
  for (size_t lane = 0; lane < hn::Lanes(tag); ++lane) total += lanes[lane];
  return total / hn::Lanes(tag);
}

template <unsigned... kChain>
HWY_INLINE uint32_t mix_from(uint64_t steps, uint32_t seed,
                             std::integer_sequence<unsigned, kChain...> /*chains*/) {
  return mix_chains(steps, hn::Set(hn::ScalableTag<uint32_t>(), seed + kChain)...);
}

uint32_t mix(uint64_t steps, uint32_t seed) {
  return mix_from(steps, seed, std::make_integer_sequence<unsigned, kChains>());
}

VectorLoops loops_of_target() {
  return {.name = hwy::TargetName(HWY_TARGET),
          .vector_bytes = hn::Lanes(hn::ScalableTag<double>()) * sizeof(double),
          .fused = HWY_TARGET != HWY_SSSE3 && HWY_TARGET != HWY_SSE4 && HWY_TARGET != HWY_EMU128 &&
                   HWY_TARGET != HWY_SCALAR,
          .stream = stream,
          .read_blocks = read_blocks,
          .write_blocks = write_blocks,
          .f64 = multiply<hn::ScalableTag<double>>,
          .f32 = multiply<hn::ScalableTag<float>>,
          .f64_scalar = multiply<hn::CappedTag<double, 1>>,
          .f32_scalar = multiply<hn::CappedTag<float, 1>>,
          .i32 = mix};
}

}  // namespace lockstep::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep {
namespace {

HWY_EXPORT(loops_of_target);

const std::vector<VectorLoops>& loops_of_every_target() {
  static const std::vector<VectorLoops> kAll = [] {
    std::vector<VectorLoops> all;
    for (const auto target : hwy::SupportedAndGeneratedTargets()) {
      // Highway's only way to dispatch to a target other than the best.
      hwy::SetSupportedTargetsForTest(target);
      all.push_back(HWY_DYNAMIC_DISPATCH(loops_of_target)());
    }
    hwy::SetSupportedTargetsForTest(0);
    return all;
  }();
  return kAll;
}

}  // namespace

std::vector<std::string> vector_targets() {
  std::vector<std::string> names;
  for (const VectorLoops& loops : loops_of_every_target()) names.emplace_back(loops.name);
  return names;
}

const VectorLoops& vector_loops(std::string_view target) {
  for (const VectorLoops& loops : loops_of_every_target()) {
    if (target.empty() || lower_case(target) == lower_case(loops.name)) return loops;
  }
  throw bad_input("this CPU has no vector target '" + printable(target) + "'; choose from " +
                  join(vector_targets(), ", "));
}

}  // namespace lockstep

#if HWY_MAJOR == 1 && HWY_MINOR == 0 && HWY_PATCH <= 3
// These releases spend 5 ms calibrating a timer whenever they are loaded, for a benchmarking aid
// that we do not use. The program's own definition takes the place of the library's.
namespace hwy::platform {
uint64_t TimerResolution() { return 1; }
}  // namespace hwy::platform
#endif
#endif
