#include <hwy/targets.h>

#include <random>

#include "agent/core/loop_clock.h"
#include "agent/workloads/xor/xor_words.h"
#include "common/entry_name.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

uint32_t xor_word_by_word(std::span<const std::byte> data) {
  std::vector<std::byte> padded(data.begin(), data.end());
  padded.resize((data.size() + 3) / 4 * 4);
  uint32_t result = 0;
  for (size_t at = 0; at < padded.size(); at += 4) {
    uint32_t word = 0;
    for (size_t i = 4; i-- > 0;) word = (word * 256) + std::to_integer<uint32_t>(padded[at + i]);
    result ^= word;
  }
  return result;
}

TEST(XorWords, EveryInstructionSetAgreesAtEveryLengthAndAlignment) {
  std::mt19937 random(GTEST_FLAG_GET(random_seed));
  std::vector<std::byte> noise(1200);
  for (std::byte& byte : noise) byte = static_cast<std::byte>(random());
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (size_t length = 0; length < 1100; ++length) {
      const auto data = std::span(noise).subspan(length % 67, length);
      EXPECT_EQ(xor_words(data), xor_word_by_word(data)) << xor_instruction_set() << " " << length;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(EntryName, CarriesKindWorkerAndIndex) {
  EntryName name('f', 12);
  EXPECT_EQ(name.at(0xfedcba98), "lockstep.f12.fedcba98");
  EXPECT_EQ(name.at(42), "lockstep.f12.0000002a");
}

// Being preempted only widens the bracket, so a busy machine cannot fail this.
TEST(LoopClock, NeverGoesBackAndStaysWithTheKernelsClock) {
  constexpr Nanos kSlack = 20us;
  LoopClock clock;
  Instant previous = clock.now();
  for (const Instant end = monotonic_now() + 100ms; previous < end;) {
    const Instant before = monotonic_now();
    const Instant reading = clock.now();
    const Instant after = monotonic_now();
    ASSERT_GE(to_ns(reading), to_ns(std::max(previous, before - kSlack)));
    ASSERT_LE(to_ns(reading), to_ns(after + kSlack));
    previous = reading;
  }
}

}  // namespace
}  // namespace lockstep
