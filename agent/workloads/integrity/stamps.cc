#include "agent/workloads/integrity/stamps.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <cstring>

#include "common/random.h"

namespace lockstep {
namespace {

using Sector = std::array<uint64_t, kSectorBytes / sizeof(uint64_t)>;

Sector sector_of(const Stamp& stamp) {
  Sector words = {stamp.key, stamp.file, stamp.write, stamp.place};
  const uint64_t seed =
      mix_bits(mix_bits(mix_bits(stamp.key + stamp.file) + stamp.write) + stamp.place);
  for (size_t word = 4; word < words.size(); ++word) words[word] = mix_bits(seed + word);
  return words;
}

// Its kind and what it holds; nothing if it is sound.
std::optional<std::pair<const char*, std::string>> fault_of(std::span<const std::byte> sector,
                                                            const Stamp& expected) {
  if (std::ranges::all_of(sector, [](std::byte byte) { return byte == std::byte{0}; }))
    return {{"missing", "no data"}};
  const std::optional<Stamp> found = stamp_in(sector);
  if (!found) return {{"corrupt", "bytes that Lockstep never wrote"}};
  if (found->key != expected.key) return {{"misplaced", "data of another run"}};
  if (found->file != expected.file || found->place != expected.place)
    return {{"misplaced", fmt::format("write {} of ring {}, which belongs at its byte {}",
                                      found->write, found->file, found->place)}};
  if (found->write < expected.write)
    return {{"older", fmt::format("the earlier write {}", found->write)}};
  return std::nullopt;
}

}  // namespace

void stamp_sectors(std::span<std::byte> data, Stamp stamp) {
  for (size_t at = 0; at < data.size(); at += kSectorBytes, stamp.place += kSectorBytes)
    std::memcpy(&data[at], sector_of(stamp).data(), kSectorBytes);
}

std::optional<Stamp> stamp_in(std::span<const std::byte> data) {
  Sector words{};
  std::memcpy(words.data(), data.data(), kSectorBytes);
  const Stamp stamp{words[0], words[1], words[2], words[3]};
  return words == sector_of(stamp) ? std::optional(stamp) : std::nullopt;
}

std::optional<pb::Damage> find_damage(std::span<const std::byte> data, const Stamp& expected,
                                      bool is_one_write) {
  std::optional<pb::Damage> damage;
  size_t bad = 0;
  Stamp wanted = expected;
  if (is_one_write) wanted.write = std::max(wanted.write, stamp_in(data).value_or(expected).write);
  for (size_t at = 0; at < data.size(); at += kSectorBytes, wanted.place += kSectorBytes) {
    auto fault = fault_of(data.subspan(at, kSectorBytes), wanted);
    if (const uint64_t write = is_one_write ? stamp_in(data.subspan(at)).value_or(wanted).write : 0;
        !fault && write > wanted.write)
      fault = {"torn", fmt::format("the later write {}", write)};
    if (!fault || bad++ > 0) continue;
    damage.emplace().set_kind(fault->first);
    damage->set_write(wanted.write);
    damage->set_offset(at);
    damage->set_found(fault->second);
  }
  if (const size_t all = data.size() / kSectorBytes; damage && bad < all) {
    if (damage->kind() == "missing" || damage->kind() == "older") damage->set_kind("torn");
    damage->set_found(fmt::format("{}, in {} of its {} sectors", damage->found(), bad, all));
  }
  return damage;
}

}  // namespace lockstep
