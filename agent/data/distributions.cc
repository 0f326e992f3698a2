#include "agent/data/distributions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/error.h"

namespace lockstep {
namespace {

using Stretches = std::vector<SkewedChoice::Stretch>;

template <typename Range, typename Weight>
std::vector<double> weights_of(const Range& range, Weight weight) {
  std::vector<double> weights;
  weights.reserve(range.size());
  for (const auto& item : range) weights.push_back(std::invoke(weight, item));
  return weights;
}

// Each stretch is at most a 64th as long as its first rank, so the first 128 ranks are exact and
// no other's chance is off by more than about 1%.
Stretches zipf_stretches(double exponent, uint64_t count) {
  Stretches stretches;
  for (uint64_t first = 0; first < count; first += stretches.back().count) {
    const uint64_t length = std::clamp<uint64_t>(first / 64, 1, count - first);
    const double middle = static_cast<double>(first) + (static_cast<double>(length + 1) / 2);
    stretches.push_back({first, length, static_cast<double>(length) * std::pow(middle, -exponent)});
  }
  return stretches;
}

// A zone too small to hold a block shares the next one.
Stretches zone_stretches(const pb::Skew& skew, uint64_t count) {
  double whole = 0;
  for (const pb::Skew::Zone& zone : skew.zones()) {
    const bool is_sound = zone.extent() > 0 && zone.extent() < 1e30;
    if (!is_sound) throw bad_input("a zone needs an extent");
    whole += zone.extent();
  }
  Stretches stretches;
  double reached = 0;
  const auto place_of = [&](double extent) {
    return static_cast<uint64_t>(std::round(extent / whole * static_cast<double>(count)));
  };
  for (const pb::Skew::Zone& zone : skew.zones()) {
    const uint64_t first = std::min(place_of(reached), count - 1);
    reached += zone.extent();
    const uint64_t end = std::clamp(place_of(reached), first + 1, count);
    stretches.push_back({first, end - first, zone.choices()});
  }
  return stretches;
}

Stretches stretches_of(const pb::Skew& skew, uint64_t count) {
  if (count == 0) throw bad_input("there is nothing to choose from");
  if (skew.zipf() != 0) return zipf_stretches(skew.zipf(), count);
  if (!skew.zones().empty()) return zone_stretches(skew, count);
  return {{0, count, 1}};
}

// rank * step modulo the count is a bijection, and a fraction gives it without a division.
uint64_t scattering_fraction(uint64_t count) {
  auto step = static_cast<uint64_t>(static_cast<double>(count) * 0.6180339887);
  while (std::gcd(step, count) != 1) ++step;
  return static_cast<uint64_t>((__extension__ static_cast<unsigned __int128>(step) << 64) / count) +
         1;
}

}  // namespace

WeightedChoice::WeightedChoice(const std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (!std::isfinite(total) || total <= 0 || std::ranges::min(weights) < 0) {
    throw bad_input("weights cannot be negative, and one must be above 0");
  }
  std::vector<double> heights;
  std::vector<uint32_t> low;
  std::vector<uint32_t> high;
  for (uint32_t place = 0; place < weights.size(); ++place) {
    heights.push_back(weights[place] / total * static_cast<double>(weights.size()));
    (heights[place] < 1 ? low : high).push_back(place);
    columns_.push_back({UINT32_MAX, place});
  }
  // Each low column is topped up from a high one, which may become low in its turn.
  while (!low.empty() && !high.empty()) {
    const uint32_t place = low.back();
    const uint32_t giver = high.back();
    low.pop_back();
    columns_[place] = {static_cast<uint32_t>(std::max(heights[place], 0.0) * 0x1p32), giver};
    heights[giver] -= 1 - heights[place];
    if (heights[giver] >= 1) continue;
    high.pop_back();
    low.push_back(giver);
  }
}

SizeMix::SizeMix(const google::protobuf::RepeatedPtrField<pb::WeightedSize>& sizes)
    : choice_(weights_of(sizes, &pb::WeightedSize::weight)) {
  for (const pb::WeightedSize& size : sizes) bytes_.push_back(size.bytes());
}

uint64_t SizeMix::smallest() const { return std::ranges::min(bytes_); }

uint64_t SizeMix::largest() const { return std::ranges::max(bytes_); }

SkewedChoice::SkewedChoice(const pb::Skew& skew, uint64_t count)
    : count_(count),
      stretches_(stretches_of(skew, count)),
      choice_(weights_of(stretches_, &Stretch::weight)) {
  if (skew.zipf() != 0 && count > 2) scatter_ = scattering_fraction(count);
}

}  // namespace lockstep
