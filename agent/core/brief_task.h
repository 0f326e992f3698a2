#pragma once

namespace lockstep {

// A Task that may be over in microseconds. After a sleep the CPU's caches are cold, and filling
// them would be much of such a figure.
class BriefTask {
 public:
  virtual ~BriefTask() = default;

  virtual bool is_brief() const = 0;
  // Called a moment before the start. It must change nothing that is to be measured.
  virtual void warm_cpu() = 0;
};

}  // namespace lockstep
