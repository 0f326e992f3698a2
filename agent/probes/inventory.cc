#include "agent/probes/inventory.h"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

#include "agent/probes/cgroup.h"
#include "agent/probes/cpu_identity.h"
#include "agent/probes/cpu_limits.h"
#include "agent/probes/kernel_text.h"
#include "agent/probes/memory_modules.h"
#include "agent/probes/mounts.h"
#include "agent/probes/pci_gpus.h"
#include "agent/probes/rdma_devices.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

using Inventory = std::map<std::string, std::string>;

// A storage server's hundreds of disks would swell every result.
constexpr size_t kMostDevices = 32;

std::string sysfs_text(const std::string& path) { return read_kernel_file(path).value_or(""); }

std::string bytes_text(uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

// Those with hardware behind them, which leaves out loop devices, bridges and the like.
std::vector<std::string> real_devices(const std::string& directory) {
  std::vector<std::string> names;
  for (const std::string& name : sysfs_names(directory)) {
    const std::string device = fmt::format("{}/{}/device", directory, name);
    if (names.size() < kMostDevices && ::access(device.c_str(), F_OK) == 0) names.push_back(name);
  }
  return names;
}

// "madvise" from "always [madvise] never".
std::string bracketed_choice(const std::string& choices) {
  const size_t open = choices.find('[');
  if (open == std::string::npos) return choices;
  return choices.substr(open + 1, choices.find(']') - open - 1);
}

std::string own_status(std::string_view key) {
  std::ifstream file("/proc/self/status");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return std::string(trim(line.substr(key.size())));
  }
  return {};
}

void add_cpu_facts(Inventory& facts, const CpuIdentity& cpu) {
  const std::string root = "/sys/devices/system/cpu/";
  facts["cpu.model"] = cpu.name;
  facts["cpu.microcode"] = cpu.microcode;
  facts["cpu.count"] = std::to_string(::sysconf(_SC_NPROCESSORS_ONLN));
  facts["cpu.allowed"] = own_status("Cpus_allowed_list:");
  facts["cpu.smt"] = sysfs_text(root + "smt/active") == "1" ? "on" : "off";
  facts["cpu.governor"] = read_kernel_file(root + "cpu0/cpufreq/scaling_governor").value_or("none");
  for (const uint64_t khz : read_numbers(root + "cpu0/cpufreq/scaling_max_freq")) {
    facts["cpu.max_frequency"] = fmt::format("{} MHz", khz / 1000);
  }
  for (const std::string& index : sysfs_names(root + "cpu0/cache")) {
    const std::string cache = fmt::format("{}cpu0/cache/{}/", root, index);
    const std::vector<uint64_t> kib = read_numbers(cache + "size");
    if (kib.empty() || sysfs_text(cache + "type") == "Instruction") continue;
    facts["cache.L" + sysfs_text(cache + "level")] = bytes_text(kib[0] * kKiB);
  }
  for (const std::string& flaw : sysfs_names(root + "vulnerabilities")) {
    const std::string state = sysfs_text(fmt::format("{}vulnerabilities/{}", root, flaw));
    if (state != "Not affected") facts["mitigation." + flaw] = state;
  }
}

void add_memory_facts(Inventory& facts) {
  const uint64_t total = read_keyed_number("/proc/meminfo", "MemTotal:").value_or(0) * kKiB;
  facts["memory.total"] = bytes_text(total);
  facts["memory.huge_pages"] =
      bracketed_choice(sysfs_text("/sys/kernel/mm/transparent_hugepage/enabled"));
  if (const MemoryModules modules = read_memory_modules(); modules.count > 0) {
    facts["memory.modules"] = modules.description();
    facts["memory.theoretical_bandwidth"] = format_value(modules.bytes_per_s, "B/s");
  }
  size_t nodes = 0;
  for (const std::string& name : sysfs_names("/sys/devices/system/node")) {
    if (!name.starts_with("node")) continue;
    facts["numa." + name + ".cpus"] = sysfs_text("/sys/devices/system/node/" + name + "/cpulist");
    ++nodes;
  }
  facts["numa.nodes"] = std::to_string(std::max<size_t>(nodes, 1));

  uint64_t limit = total;
  for (const std::string& group : cgroup_directories("memory")) {
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
      for (const uint64_t bytes : read_numbers(group + file)) limit = std::min(limit, bytes);
    }
  }
  facts["cgroup.memory_limit"] = limit < total ? bytes_text(limit) : "none";
}

void add_device_facts(Inventory& facts) {
  for (const std::string& name : real_devices("/sys/class/net")) {
    const std::string nic = "/sys/class/net/" + name;
    facts["nic." + name + ".state"] = sysfs_text(nic + "/operstate");
    facts["nic." + name + ".mtu"] = sysfs_text(nic + "/mtu");
    const std::string megabits = sysfs_text(nic + "/speed");
    if (!megabits.empty() && megabits != "-1") {
      facts["nic." + name + ".speed"] = megabits + " Mbit/s";
    }
  }
  for (const std::string& name : real_devices("/sys/block")) {
    const std::string disk = "/sys/block/" + name;
    for (const uint64_t sectors : read_numbers(disk + "/size")) {
      facts["disk." + name + ".size"] = bytes_text(sectors * 512);
    }
    facts["disk." + name + ".model"] = sysfs_text(disk + "/device/model");
    facts["disk." + name + ".rotational"] =
        sysfs_text(disk + "/queue/rotational") == "1" ? "yes" : "no";
    facts["disk." + name + ".scheduler"] = bracketed_choice(sysfs_text(disk + "/queue/scheduler"));
  }
  size_t listed = 0;
  for (const Mount& mount : read_mounts()) {
    const bool stores_files =
        mount.point == "/" ||
        (mount.root == "/" && mount.type != "squashfs" &&
         (mount.source.starts_with("/dev/") || mount.source.find(":/") != std::string::npos));
    if (stores_files && listed++ < kMostDevices) {
      facts["file_system." + printable(mount.point)] = mount.type;
    }
  }
}

void add_rdma_facts(Inventory& facts) {
  for (const RdmaPortState& port : read_rdma_ports()) {
    const std::string name = "rdma." + printable(port.name());
    facts[name + ".state"] = port.state;
    facts[name + ".link_layer"] = port.link_layer;
    if (port.is_active()) facts[name + ".rate"] = port.rate;
    const std::string device = rdma_device_directory(port.device);
    facts[name + ".firmware"] = sysfs_text(device + "/fw_ver");
    // "16.0 GT/s PCIe x16".
    const auto slot = [&](const char* which) {
      return fmt::format("{} x{}",
                         sysfs_text(fmt::format("{}/device/{}_link_speed", device, which)),
                         sysfs_text(fmt::format("{}/device/{}_link_width", device, which)));
    };
    if (read_numbers(device + "/device/current_link_speed").empty()) continue;
    facts[name + ".pcie"] =
        slot("current") + (slot("current") == slot("max") ? "" : ", of " + slot("max"));
  }
}

std::string virtualisation(const CpuIdentity& cpu) {
  std::vector<std::string> layers;
  const std::string hypervisor = sysfs_text("/sys/hypervisor/type");
  if (cpu.under_hypervisor || !hypervisor.empty()) {
    const std::string maker =
        hypervisor.empty() ? sysfs_text("/sys/class/dmi/id/sys_vendor") : hypervisor;
    layers.push_back(maker.empty() ? "virtual machine" : "virtual machine (" + maker + ")");
  }
  if (::access("/.dockerenv", F_OK) == 0 || ::access("/run/.containerenv", F_OK) == 0 ||
      std::getenv("KUBERNETES_SERVICE_HOST") != nullptr) {
    layers.emplace_back("container");
  }
  return layers.empty() ? "none" : join(layers, ", ");
}

}  // namespace

std::string machine_id() {
  if (const char* given = std::getenv("LOCKSTEP_MACHINE_ID")) return printable(given);
  // Unlike /etc/machine-id, the boot id differs between cloned images and not between containers.
  return read_kernel_file("/proc/sys/kernel/random/boot_id").value_or("");
}

std::map<std::string, std::string> take_inventory() {
  utsname system{};
  ::uname(&system);
  const CpuIdentity cpu = read_cpu_identity();
  const std::optional<CpuQuota> quota = tightest_cpu_quota();
  Inventory facts = {
      {"host.name", system.nodename},
      {"host.virtualisation", virtualisation(cpu)},
      {"kernel.release", system.release},
      {"kernel.clock_source",
       sysfs_text("/sys/devices/system/clocksource/clocksource0/current_clocksource")},
      {"cpu.architecture", system.machine},
      {"cgroup.cpu_limit", quota ? fmt::format("{:g} CPUs", quota->cpus) : "none"}};
  add_cpu_facts(facts, cpu);
  add_memory_facts(facts);
  add_device_facts(facts);
  facts.merge(pci_gpu_facts());
  add_rdma_facts(facts);
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

}  // namespace lockstep
