#include "agent/core/schedule.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/random.h"

namespace lockstep {

Schedule::Schedule(const pb::Pace& pace, size_t worker, uint64_t seed)
    : gap_ns_(pace.ops_per_s() > 0 ? 1e9 / pace.ops_per_s() : 0),
      poisson_(pace.poisson()),
      random_state_(mix_bits(~seed + mix_bits(pace.first_worker() + worker))) {
  if (!std::isfinite(pace.ops_per_s())) throw bad_input("the rate is not a number");
  if (poisson_) {
    gaps_ = draw_gap();
  } else if (pace.all_workers() > 0) {
    gaps_ =
        static_cast<double>(pace.first_worker() + worker) / static_cast<double>(pace.all_workers());
  }
  place();
}

void Schedule::advance() {
  ++passed_;
  gaps_ += poisson_ ? draw_gap() : 1;
  place();
}

double Schedule::draw_gap() {
  const uint64_t word = mix_bits(random_state_ += 0x9e3779b97f4a7c15);
  return -std::log(static_cast<double>((word >> 11) + 1) * 0x1p-53);
}

void Schedule::place() {
  // A century, so that no rate is slow enough to overflow the clock.
  due_ = Nanos(static_cast<int64_t>(std::min(gaps_ * gap_ns_, 3e18)));
}

}  // namespace lockstep
