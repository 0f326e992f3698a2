#include "controller/families/files/accelerator_search.h"

#include <algorithm>

namespace lockstep {
namespace {

constexpr int kMostFeedTrials = 7;
constexpr int kMostFeedConfirmations = 4;
// Closer than a thirtieth is within the noise of a trial.
constexpr uint64_t kFeedResolution = 30;

}  // namespace

AcceleratorsFed find_most_fed(uint64_t guess, uint64_t most, double wanted,
                              const FeedTrial& trial) {
  AcceleratorsFed answer;
  uint64_t passed = 0;
  uint64_t failed = most + 1;
  uint64_t count = std::clamp<uint64_t>(guess, 1, most);
  const auto fail = [&](double utilisation) {
    failed = count;
    answer.by_rate = static_cast<double>(count) * utilisation / wanted;
    return static_cast<uint64_t>(*answer.by_rate);
  };
  for (int round = 0; round < kMostFeedTrials; ++round) {
    const std::optional<double> utilisation = trial(count, false);
    if (!utilisation) break;
    uint64_t next = 0;
    if (*utilisation < wanted) {
      next = fail(*utilisation);
    } else {
      passed = count;
      const bool had_to_wait = *utilisation < (1 + wanted) / 2;
      next = answer.by_rate || had_to_wait ? count : 2 * count;
      if (answer.by_rate && !had_to_wait) next = (passed + failed) / 2;
    }
    const uint64_t step = std::max<uint64_t>(passed / kFeedResolution, 1);
    if (failed <= passed + step) break;
    count = std::clamp(next, passed + step, failed - 1);
  }
  count = std::max<uint64_t>(passed > 0 ? passed : count, 1);
  for (int round = 0; round < kMostFeedConfirmations; ++round) {
    const std::optional<double> utilisation = trial(count, true);
    if (!utilisation) break;
    if (*utilisation >= wanted) {
      answer.fed = count;
      break;
    }
    const uint64_t next = fail(*utilisation);
    if (count == 1) break;
    // The storage is slowing down, so each retreat is longer.
    count = std::clamp<uint64_t>(next - (next * round / 8), 1, count - 1);
  }
  return answer;
}

}  // namespace lockstep
