#include "agent/probes/drop_caches.h"

#include <fcntl.h>

#include "common/descriptor.h"
#include "common/error.h"

namespace lockstep {

void drop_system_caches() {
  constexpr const char* kControl = "/proc/sys/vm/drop_caches";
  const Descriptor control(::open(kControl, O_WRONLY | O_CLOEXEC));
  if (!control) {
    throw bad_input(
        "--drop-caches needs an agent that runs as root, outside a container; leave it "
        "out, as cold reads evict their own files without it");
  }
  ::sync();
  write_all(control.get(), "3", kControl);
}

}  // namespace lockstep
