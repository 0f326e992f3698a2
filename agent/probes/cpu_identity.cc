#include "agent/probes/cpu_identity.h"

#include <cstdlib>
#include <fstream>
#include <map>

#include "common/text.h"

namespace lockstep {

CpuIdentity read_cpu_identity() {
  std::map<std::string, std::string> fields;
  std::ifstream file("/proc/cpuinfo");
  // The first entry only: the kernel takes long to write a large machine's.
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    fields[std::string(trim(line.substr(0, colon)))] = trim(line.substr(colon + 1));
  }
  const auto number = [&](const char* key) {
    return static_cast<unsigned>(std::strtoul(fields[key].c_str(), nullptr, 10));
  };
  CpuIdentity cpu{.vendor = fields["vendor_id"],
                  .name = fields["model name"],
                  .microcode = fields["microcode"],
                  .family = number("cpu family"),
                  .model = number("model"),
                  .under_hypervisor = fields["flags"].find(" hypervisor") != std::string::npos};
  if (cpu.name.empty() && fields.contains("CPU part")) {
    cpu.name = "Arm implementer " + fields["CPU implementer"] + " part " + fields["CPU part"];
  }
  return cpu;
}

}  // namespace lockstep
