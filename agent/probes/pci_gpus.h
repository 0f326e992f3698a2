#pragma once

#include <map>
#include <optional>
#include <string>

namespace lockstep {

// Each of these reads only sysfs. An address is written as "0000:3b:00.0".

// Every GPU and accelerator on the bus, as facts named "gpu.ADDRESS.…".
std::map<std::string, std::string> pci_gpu_facts();
// "x4 of x16", "8.0 GT/s of 16.0 GT/s" or both; empty for a link at its best, or for no link.
std::string reduced_pci_link(const std::string& address);
// From "3b:00.0", which is all that their driver gives. Empty if several domains have one there.
std::string amd_gpu_address(const std::string& without_domain);
std::optional<unsigned> pci_numa_node(const std::string& address);

}  // namespace lockstep
