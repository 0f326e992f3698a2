#include "agent/workloads/xor/xor_words.h"

#include <array>

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "agent/workloads/xor/xor_words.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lockstep::HWY_NAMESPACE {

// Works on bytes, so that neither alignment nor the CPU's byte order matters.
uint32_t xor_with_vectors(const uint8_t* data, size_t size) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<uint8_t> tag;
  const size_t lanes = hn::Lanes(tag);
  // A CPU's prefetcher stops at the end of each page. With four streams, three go on meanwhile.
  constexpr size_t kStreams = 4;
  const size_t stream = size / kStreams / HWY_MAX_BYTES * HWY_MAX_BYTES;
  uint32_t result = 0;
  size_t done = 0;
  // The scalar target's one lane cannot keep the four bytes of a word apart.
  if (lanes % sizeof result == 0) {
    auto sum = hn::Zero(tag);
    for (const uint8_t* at = data; at < data + stream; at += lanes) {
      const auto front = hn::Xor(hn::LoadU(tag, at), hn::LoadU(tag, at + stream));
      const auto back =
          hn::Xor(hn::LoadU(tag, at + (2 * stream)), hn::LoadU(tag, at + (3 * stream)));
      sum = hn::Xor(sum, hn::Xor(front, back));
    }
    std::array<uint8_t, HWY_MAX_BYTES> bytes{};
    hn::StoreU(sum, tag, bytes.data());
    for (size_t i = 0; i < lanes; ++i) result ^= uint32_t{bytes.at(i)} << (i % 4 * 8);
    done = stream * kStreams;
  }
  for (size_t i = done; i < size; ++i) result ^= uint32_t{data[i]} << (i % 4 * 8);
  return result;
}

const char* xor_target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace lockstep::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep {

HWY_EXPORT(xor_with_vectors);
HWY_EXPORT(xor_target_name);

uint32_t xor_words(std::span<const std::byte> data) {
  return HWY_DYNAMIC_DISPATCH(xor_with_vectors)(reinterpret_cast<const uint8_t*>(data.data()),
                                                data.size());
}

std::string xor_instruction_set() { return HWY_DYNAMIC_DISPATCH(xor_target_name)(); }

}  // namespace lockstep
#endif
