#include "agent/probes/pci_gpus.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "agent/probes/kernel_text.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr const char* kPciDevices = "/sys/bus/pci/devices";
constexpr const char* kAmdVendor = "0x1002";
constexpr const char* kIntelVendor = "0x8086";

std::string pci_attribute(const std::filesystem::path& device, const std::string& name) {
  return printable(read_kernel_file(device / name).value_or(""));
}

struct PciLink {
  std::string speed;
  std::string max_speed;
  std::string width;
  std::string max_width;
};

PciLink read_pci_link(const std::string& address) {
  std::error_code ignored;
  std::filesystem::path end =
      std::filesystem::canonical(std::filesystem::path(kPciDevices) / address, ignored);
  if (end.empty()) return {};
  // An AMD card has bridges of its own, and only the outermost one's link goes through the slot.
  while (pci_attribute(end.parent_path(), "vendor") == kAmdVendor) end = end.parent_path();
  // Intel's have two. A root port is Intel's too, but has no device above it.
  if (const auto outer = end.parent_path().parent_path();
      std::ranges::all_of(
          std::array{end, end.parent_path(), outer},
          [](const auto& device) { return pci_attribute(device, "vendor") == kIntelVendor; }) &&
      !pci_attribute(outer.parent_path(), "vendor").empty())
    end = outer;
  const auto speed = [&](const char* name) {
    const std::string text = pci_attribute(end, name);
    return text.starts_with("Unknown") ? "" : text.substr(0, text.find(" PCIe"));
  };
  const auto width = [&](const char* name) {
    const std::string lanes = pci_attribute(end, name);
    return lanes.empty() || lanes == "0" || lanes == "255" ? "" : "x" + lanes;
  };
  return {speed("current_link_speed"), speed("max_link_speed"), width("current_link_width"),
          width("max_link_width")};
}

}  // namespace

std::map<std::string, std::string> pci_gpu_facts() {
  // Display controllers of other makers are a server's console.
  static const std::map<std::string, std::string> kMakers = {
      {"0x10de", "NVIDIA"}, {kAmdVendor, "AMD"}, {kIntelVendor, "Intel"}};
  std::map<std::string, std::string> facts;
  for (const std::filesystem::path& device : entries_of(kPciDevices)) {
    const std::string kind = pci_attribute(device, "class");
    const bool is_accelerator = kind.starts_with("0x12");
    if (!is_accelerator && !kind.starts_with("0x03")) continue;
    const std::string vendor = pci_attribute(device, "vendor");
    if (!is_accelerator && !kMakers.contains(vendor)) continue;

    const std::string address = device.filename();
    const std::string prefix = "gpu." + address + ".";
    const PciLink link = read_pci_link(address);
    std::error_code unbound;
    const std::string driver = std::filesystem::read_symlink(device / "driver", unbound).filename();
    facts[prefix + "model"] =
        fmt::format("{} {}", kMakers.contains(vendor) ? kMakers.at(vendor) : vendor,
                    pci_attribute(device, "device"));
    facts[prefix + "driver"] = unbound ? "none" : printable(driver);
    facts[prefix + "link_speed"] = link.speed;
    facts[prefix + "max_link_speed"] = link.max_speed;
    facts[prefix + "link_width"] = link.width;
    facts[prefix + "max_link_width"] = link.max_width;
  }
  return facts;
}

std::string reduced_pci_link(const std::string& address) {
  if (address.empty()) return {};
  const PciLink link = read_pci_link(address);
  std::vector<std::string> shortfalls;
  for (const auto& [now, best] :
       {std::pair(link.width, link.max_width), std::pair(link.speed, link.max_speed)}) {
    if (!now.empty() && !best.empty() && now != best) shortfalls.push_back(now + " of " + best);
  }
  return join(shortfalls, " and ");
}

std::string amd_gpu_address(const std::string& without_domain) {
  std::vector<std::string> found;
  for (const std::filesystem::path& device : entries_of(kPciDevices)) {
    if (device.filename().string().ends_with(":" + without_domain) &&
        pci_attribute(device, "vendor") == kAmdVendor)
      found.push_back(device.filename());
  }
  if (found.empty()) return "0000:" + without_domain;
  return found.size() == 1 ? found[0] : "";
}

std::optional<unsigned> pci_numa_node(const std::string& address) {
  if (address.empty()) return std::nullopt;
  const std::string node = pci_attribute(std::filesystem::path(kPciDevices) / address, "numa_node");
  if (node.empty() || node.starts_with('-')) return std::nullopt;
  return std::stoul(node);
}

}  // namespace lockstep
