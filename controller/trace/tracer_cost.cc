#include "controller/trace/tracer_cost.h"

#include <algorithm>

namespace lockstep {
namespace {

constexpr int64_t kMostCostNs = 150'000;
// Between calls, strace also prints one and decodes the next.
constexpr int64_t kPrintingNs = 8'000;

}  // namespace

void TracerCost::Recent::add(int64_t ns) {
  times_.at(count_++ % times_.size()) = std::clamp<int64_t>(ns, 0, kMostCostNs);
  auto sorted = times_;
  const auto known = static_cast<ptrdiff_t>(std::min(count_, times_.size()));
  std::nth_element(sorted.begin(), sorted.begin() + (known / 2), sorted.begin() + known);
  usual_ns_ = sorted.at(known / 2);
}

int64_t TracerCost::between_ns() const {
  const int64_t by_calls = calls_.usual_ns() + (calls_.usual_ns() / 3) + kPrintingNs;
  return calls_.usual_ns() == 0 ? 0 : std::min(gaps_.usual_ns(), by_calls);
}

int64_t TracerCost::own_part_of(int64_t rest_ns) {
  const double ns = own_share_ * static_cast<double>(rest_ns);
  own_ns_ += ns;
  return static_cast<int64_t>(ns);
}

int64_t TracerCost::within_ns() const {
  return std::min(calls_.usual_ns(), gaps_.usual_ns() - (gaps_.usual_ns() / 6));
}

}  // namespace lockstep
