#include "agent/data/content.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "common/error.h"
#include "common/random.h"

namespace lockstep {
namespace {

constexpr size_t kPageBytes = Content::kPageBytes;
using Key = std::array<uint64_t, 2>;

alignas(64) constexpr auto kNoise = [] {
  std::array<uint64_t, kPageBytes / sizeof(uint64_t)> words{};
  for (size_t i = 0; i < words.size(); ++i) words.at(i) = mix_bits((i + 1) * 0x9e3779b97f4a7c15);
  return words;
}();

// Whose page it is: the file's id with the generation in its low bits, and the page's number.
struct Origin {
  uint64_t version;
  uint64_t page;
};

// A Feistel network, so that origin_of can run it backwards.
Key key_of(Origin origin) {
  const uint64_t second = origin.page ^ mix_bits(origin.version);
  const uint64_t first = origin.version ^ mix_bits(second);
  return {first, second ^ mix_bits(first)};
}

Origin origin_of(const Key& key) {
  const uint64_t second = key[1] ^ mix_bits(key[0]);
  const uint64_t version = key[0] ^ mix_bits(second);
  return {.version = version, .page = second ^ mix_bits(version)};
}

// A clone is chosen as the program loads, before ThreadSanitizer is ready.
#if defined(__x86_64__) && !defined(LOCKSTEP_TSAN)
[[gnu::target_clones("avx2", "default")]]
#endif
void xor_noise(std::byte* out, size_t from, size_t to, uint64_t even, uint64_t odd) {
  using Lanes = uint64_t __attribute__((vector_size(32)));
  const auto* noise = reinterpret_cast<const std::byte*>(kNoise.data());
  const Lanes key = {even, odd, even, odd};
  const auto one_byte = [&](size_t at) {
    return noise[at] ^ static_cast<std::byte>(((at & 8) == 0 ? even : odd) >> (at % 8 * 8));
  };
  size_t at = from;
  for (; at < to && at % sizeof(Lanes) != 0; ++at) *out++ = one_byte(at);
#pragma GCC unroll 4
  for (; at + sizeof(Lanes) <= to; at += sizeof(Lanes), out += sizeof(Lanes)) {
    Lanes lanes;
    std::memcpy(&lanes, noise + at, sizeof lanes);
    lanes ^= key;
    std::memcpy(out, &lanes, sizeof lanes);
  }
  for (; at < to; ++at) *out++ = one_byte(at);
}

// The key that made these bytes, if they are long enough to show one twice.
std::optional<Key> key_shown_by(std::span<const std::byte> found, size_t start_in_page) {
  const size_t skip = (sizeof(Key) - (start_in_page % sizeof(Key))) % sizeof(Key);
  std::array<uint64_t, 4> words{};
  if (found.size() < skip + sizeof words) return std::nullopt;
  std::memcpy(words.data(), found.data() + skip, sizeof words);
  for (size_t i = 0; i < words.size(); ++i) {
    words.at(i) ^= kNoise.at(((start_in_page + skip) / 8) + i);
  }
  if (words[0] != words[2] || words[1] != words[3]) return std::nullopt;
  return Key{words[0], words[1]};
}

// Pages are alike when they share an origin. The first is always its own, since it names the file.
Origin with_duplicates(Origin own, const Content::Duplicates& duplicates) {
  if (duplicates.share == 0 || own.page == 0) return own;
  // Multiples of the golden ratio spread evenly, so even a small file gets the shares asked for.
  const uint64_t draw = (((own.page * 0x9e3779b97f4a7c15) >> 32) * 10'000) >> 32;
  const uint64_t percentile = draw / duplicates.share;
  if (percentile >= 100) return own;
  if (percentile < duplicates.everywhere) return {.version = 0, .page = UINT64_MAX};
  if (percentile < duplicates.everywhere + duplicates.in_file) return {own.version, UINT64_MAX};
  return {.version = 0, .page = own.page};
}

}  // namespace

std::optional<Content::Stamp> Content::stamp_of(std::span<const std::byte> data, uint64_t offset) {
  const size_t start = offset % kPageBytes;
  const auto key = key_shown_by(data.first(std::min(data.size(), kPageBytes - start)), start);
  if (!key) return std::nullopt;
  const uint64_t version = origin_of(*key).version;
  return Stamp{version & ~kGenerationMask, static_cast<uint32_t>(version & kGenerationMask)};
}

Content::Content(uint64_t file_id, uint32_t compressible_percent, Duplicates duplicates)
    : file_id_(file_id & ~kGenerationMask),
      noisy_bytes_(kPageBytes - (kPageBytes * std::min(compressible_percent, 100U) / 100)),
      duplicates_(duplicates) {}

Content::Content(uint64_t file_id, const pb::FileJob::Data& data)
    : Content(file_id, data.compressible_percent(),
              {data.duplicate_percent(), data.duplicate_everywhere_percent(),
               data.duplicate_in_file_percent()}) {
  const std::string& pattern = data.pattern();
  repeated_.resize(pattern.empty() ? 0 : kPageBytes + pattern.size());
  for (size_t i = 0; i < repeated_.size(); ++i) repeated_[i] = pattern[i % pattern.size()];
}

void Content::fill(std::span<std::byte> data, uint64_t offset, uint32_t generation) const {
  const uint64_t version = file_id_ | (generation & kGenerationMask);
  while (!repeated_.empty() && !data.empty()) {
    const size_t length = std::min(kPageBytes, data.size());
    std::memcpy(data.data(), &repeated_[offset % (repeated_.size() - kPageBytes)], length);
    data = data.subspan(length);
    offset += length;
  }
  while (!data.empty()) {
    const size_t from = offset % kPageBytes;
    const size_t to = std::min(kPageBytes, from + data.size());
    const size_t noisy_to = std::clamp(noisy_bytes_, from, to);
    const Key key = key_of(with_duplicates({version, offset / kPageBytes}, duplicates_));
    xor_noise(data.data(), from, noisy_to, key[0], key[1]);
    if (noisy_to < to) std::memset(&data[noisy_to - from], 0, to - noisy_to);
    data = data.subspan(to - from);
    offset += to - from;
  }
}

void Content::check(std::span<const std::byte> data, uint64_t offset, uint32_t generation,
                    const std::string& path) const {
  alignas(64) std::array<std::byte, kPageBytes> expected;  // NOLINT(*-member-init): filled below
  while (!data.empty()) {
    const auto found = data.first(std::min(data.size(), kPageBytes - (offset % kPageBytes)));
    fill(std::span(expected).first(found.size()), offset, generation);
    if (std::memcmp(found.data(), expected.data(), found.size()) != 0) [[unlikely]] {
      const size_t wrong = std::ranges::mismatch(found, expected).in1 - found.begin();
      // Storage goes wrong by the sector, so judge the one that holds the first wrong byte.
      const size_t sector = wrong - std::min<size_t>(wrong, (offset + wrong) % 512);
      throw failure(fmt::format(
          "verify failed in {} at offset {}: {}; suspect the storage, or another writer", path,
          offset + wrong,
          diagnose(found.subspan(sector, std::min<size_t>(512, found.size() - sector)),
                   offset + sector, generation)));
    }
    data = data.subspan(found.size());
    offset += found.size();
  }
}

void Content::check_any_generation(std::span<const std::byte> data, uint64_t offset,
                                   const std::string& path) const {
  constexpr size_t kSector = 512;
  while (!data.empty()) {
    const auto sector = data.first(std::min(data.size(), kSector - (offset % kSector)));
    const auto stamp = stamp_of(sector, offset);
    // A sliver at either end is too short to show its generation.
    if (stamp || sector.size() >= kStampBytes || !repeated_.empty()) {
      check(sector, offset, stamp ? stamp->generation : 0, path);
    }
    data = data.subspan(sector.size());
    offset += sector.size();
  }
}

std::string Content::diagnose(std::span<const std::byte> found, uint64_t offset,
                              uint32_t generation) const {
  if (std::ranges::all_of(found, [](std::byte byte) { return byte == std::byte{0}; })) {
    return "empty block (it holds only zeros)";
  }
  if (const auto key = key_shown_by(found, offset % kPageBytes)) {
    const Origin origin = origin_of(*key);
    const uint64_t found_generation = origin.version & kGenerationMask;
    if ((origin.version & ~kGenerationMask) != file_id_) {
      return "misplaced block (it belongs to another of Lockstep's files)";
    }
    if (origin.page != offset / kPageBytes) {
      return fmt::format("misplaced block (it belongs at offset {})",
                         (origin.page * kPageBytes) + (offset % kPageBytes));
    }
    if (found_generation != (generation & kGenerationMask)) {
      return fmt::format("stale block (it is from write pass {}, not {})", found_generation,
                         generation);
    }
  }
  return "corrupt block (its bytes differ from those written)";
}

}  // namespace lockstep
