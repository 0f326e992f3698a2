#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "proto/file_job.pb.h"

namespace lockstep {

// What a test file holds: every byte follows from the file's id, the generation and the offset.
//
// Each 4 KiB page is one fixed page of noise, XORed with a 16-byte key that encodes those three.
// So no page compresses or shares a run of bytes with another, making one costs a single pass over
// it, and a page that is wrong tells where it came from. Kept files depend on this never changing.
class Content {
 public:
  static constexpr size_t kPageBytes = 4096;
  static constexpr uint64_t kGenerationMask = (1U << 24) - 1;

  // Percentages, as FileJob's duplicate_percent and the two after it.
  struct Duplicates {
    uint32_t share;
    uint32_t everywhere;
    uint32_t in_file;
  };

  // The end of each page is zeros, up to the given share of it.
  Content(uint64_t file_id, uint32_t compressible_percent, Duplicates duplicates = {});

  // With a pattern, it is those bytes over and over, and tells nothing of its place.
  Content(uint64_t file_id, const pb::FileJob::Data& data);

  struct Stamp {
    uint64_t file_id;
    uint32_t generation;
  };
  static constexpr size_t kStampBytes = 64;
  // Whose data these bytes of one page are, if they are test data at all.
  static std::optional<Stamp> stamp_of(std::span<const std::byte> data, uint64_t offset);

  void fill(std::span<std::byte> data, uint64_t offset, uint32_t generation) const;
  // Throws an error that names the first wrong byte's offset, and how its block is wrong.
  void check(std::span<const std::byte> data, uint64_t offset, uint32_t generation,
             const std::string& path) const;
  // The same, where each sector may be of whichever generation it shows.
  void check_any_generation(std::span<const std::byte> data, uint64_t offset,
                            const std::string& path) const;

 private:
  std::string diagnose(std::span<const std::byte> found, uint64_t offset,
                       uint32_t generation) const;

  uint64_t file_id_;
  size_t noisy_bytes_;
  Duplicates duplicates_;
  // A page of the pattern, and one period more.
  std::string repeated_;
};

}  // namespace lockstep
