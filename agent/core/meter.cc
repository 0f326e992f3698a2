#include "agent/core/meter.h"

namespace lockstep {

void Meter::keep_books(Instant now) {
  if (now >= log_.due_at()) log_.append({now, ops_, bytes_});
  if (now >= marks_.ends_at()) marks_.turn(now);
  due_at_ = std::min(log_.due_at(), marks_.ends_at());
}

}  // namespace lockstep
