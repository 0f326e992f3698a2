#include "agent/probes/inventory.h"

#include <sys/utsname.h>

#include <cstdlib>

#include "common/files.h"
#include "common/text.h"

namespace lockstep {

std::string machine_id() {
  if (const char* given = std::getenv("LOCKSTEP_MACHINE_ID")) return printable(given);
  // Unlike /etc/machine-id, the boot id differs between cloned images and not between containers.
  return read_kernel_file("/proc/sys/kernel/random/boot_id").value_or("");
}

std::map<std::string, std::string> take_inventory() {
  utsname system{};
  ::uname(&system);
  return {{"host.name", system.nodename},
          {"kernel.release", system.release},
          {"cpu.architecture", system.machine}};
}

}  // namespace lockstep
