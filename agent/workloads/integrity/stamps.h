#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "proto/integrity.pb.h"

namespace lockstep {

// A disk writes each of these whole or not at all.
inline constexpr size_t kSectorBytes = 512;

// What every sector of a write says of itself.
struct Stamp {
  uint64_t key = 0;
  uint64_t file = 0;
  uint64_t write = 0;
  // Of its first byte, within its ring or file.
  uint64_t place = 0;
};

// The data is a whole number of sectors.
void stamp_sectors(std::span<std::byte> data, Stamp stamp);
// Of the first sector; nothing if that is not Lockstep's.
std::optional<Stamp> stamp_in(std::span<const std::byte> data);
// Each sector must be of that write or a later one, since a later one may have been under way. With
// `is_one_write`, all must be of the same. The damage lacks its file, and its offset is in the
// data.
std::optional<pb::Damage> find_damage(std::span<const std::byte> data, const Stamp& expected,
                                      bool is_one_write = false);

}  // namespace lockstep
