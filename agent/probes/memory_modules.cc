#include "agent/probes/memory_modules.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "common/text.h"

namespace lockstep {
namespace {

// A little-endian word of the structure; 0 where it is "unknown", or past this version's length.
unsigned smbios_word(std::string_view structure, size_t offset) {
  const auto byte = [&](size_t at) -> unsigned { return static_cast<uint8_t>(structure[at]); };
  if (structure.size() < offset + 2 || byte(1) < offset + 2) return 0;
  const unsigned word = byte(offset) | (byte(offset + 1) << 8);
  return word == 0xffff ? 0 : word;
}

}  // namespace

std::string MemoryModules::description() const {
  return fmt::format("{} at {} MT/s, taken to have a channel each", counted(count, "module"),
                     speed);
}

MemoryModules parse_memory_modules(const std::vector<std::string>& structures) {
  constexpr size_t kDataWidth = 0x0a;
  constexpr size_t kSize = 0x0c;
  constexpr size_t kRatedSpeed = 0x15;
  constexpr size_t kConfiguredSpeed = 0x20;
  MemoryModules modules;
  for (const std::string& structure : structures) {
    unsigned speed = smbios_word(structure, kConfiguredSpeed);
    if (speed == 0) speed = smbios_word(structure, kRatedSpeed);
    const unsigned bits = smbios_word(structure, kDataWidth);
    if (smbios_word(structure, kSize) == 0 || speed == 0 || bits == 0) continue;
    modules.speed = modules.count++ == 0 ? speed : std::min(modules.speed, speed);
    modules.bytes_per_s += speed * 1e6 * bits / 8;
  }
  return modules;
}

MemoryModules read_memory_modules() {
  std::vector<std::string> structures;
  while (true) {
    std::ifstream file(fmt::format("/sys/firmware/dmi/entries/17-{}/raw", structures.size()));
    if (!file) return parse_memory_modules(structures);
    structures.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
}

}  // namespace lockstep
