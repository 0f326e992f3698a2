#include "common/wall_time.h"

#include <absl/time/time.h>

namespace lockstep {

std::string utc_text(WallTime time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

}  // namespace lockstep
