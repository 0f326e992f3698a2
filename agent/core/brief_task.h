#pragma once

#include "common/clock.h"

namespace lockstep {

// A Task that may be over in microseconds. After a sleep the CPU's caches are cold, and filling
// them would be much of such a figure.
class BriefTask {
 public:
  virtual ~BriefTask() = default;

  // 0 for one that is not brief after all.
  virtual Nanos time_to_warm() const = 0;
  // Called that long before the start. It must change nothing that is to be measured.
  virtual void warm_cpu() = 0;
};

}  // namespace lockstep
