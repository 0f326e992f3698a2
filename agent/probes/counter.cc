#include "agent/probes/counter.h"

#include "common/random.h"

namespace lockstep {

const std::string& process_scope() {
  // Containers of one machine may give their runners one process id.
  static const std::string kScope = "process " + random_hex(12);
  return kScope;
}

}  // namespace lockstep
