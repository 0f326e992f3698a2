#include "controller/frontends/fio/block_sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "common/text.h"

namespace lockstep::fio {
namespace {

constexpr uint64_t kDefaultBlock = 4096;
constexpr uint64_t kMostSizes = 64;

uint64_t read_block(const std::string& text, KiloBase base) {
  const uint64_t bytes = read_integer(text, base);
  if (bytes == 0) throw bad_input("a block must be 1 byte or more");
  return bytes;
}

// The multiples of the smaller end; of a wide range, some that are evenly spread.
BlockSizes sizes_of_range(const std::string& range, KiloBase base) {
  const auto [first, second] = range_ends(range);
  const auto [least, most] = std::minmax({read_block(first, base), read_block(second, base)});
  const uint64_t steps = (most / least) - 1;
  const uint64_t taken = std::min(steps, kMostSizes - 1);
  BlockSizes sizes{{{least, 1}}};
  for (uint64_t i = 1; i <= taken; ++i) {
    const uint64_t step = (steps / taken * i) + (((steps % taken * i) + (taken / 2)) / taken);
    sizes.weights[least * (1 + step)] = 1;
  }
  return sizes;
}

// Sizes with no percentage share what the others leave.
BlockSizes sizes_of_split(const std::string& list, KiloBase base) {
  BlockSizes sizes;
  std::vector<uint64_t> blank;
  double left = 100;
  for (const std::string& entry : colon_list(list)) {
    const std::vector<std::string> halves = split(entry, '/');
    if (halves.size() > 2) throw bad_input("write SIZE/PERCENT:SIZE/PERCENT");
    if (halves.size() == 1 || halves[1].empty()) {
      blank.push_back(read_block(halves[0], base));
    } else {
      sizes.weights[read_block(halves[0], base)] += read_real(halves[1]);
      left -= read_real(halves[1]);
    }
  }
  if (left < -1e-6) throw bad_input("its percentages add up to more than 100");
  for (const uint64_t bytes : blank)
    sizes.weights[bytes] += left / static_cast<double>(blank.size());
  std::erase_if(sizes.weights, [](const auto& size) { return size.second < 1e-4; });
  if (sizes.weights.empty() || sizes.weights.size() > kMostSizes) {
    throw bad_input(fmt::format("give 1 to {} sizes with a share above 0", kMostSizes));
  }
  return sizes;
}

}  // namespace

std::string part_for(const std::string& list, Direction direction) {
  const std::vector<std::string> parts = split(list, ',');
  if (parts.size() > 3) throw bad_input("give at most three values: read, write and trim");
  return parts.empty() ? "" : parts[std::min<size_t>(direction, parts.size() - 1)];
}

double BlockSizes::mean() const {
  double bytes = 0;
  double all = 0;
  for (const auto& [size, weight] : weights) {
    bytes += static_cast<double>(size) * weight;
    all += weight;
  }
  return bytes / all;
}

std::string BlockSizes::text() const {
  if (weights.size() == 1) return std::to_string(least());
  std::vector<std::string> entries;
  entries.reserve(weights.size());
  for (const auto& [size, weight] : weights)
    entries.push_back(fmt::format("{}:{:g}", size, weight));
  return join(entries, "+");
}

BlockSizes block_sizes(const JobSettings& settings, Direction direction) {
  const KiloBase base = settings.kilo_base();
  const auto part = [&](const char* name) {
    return settings.read(name, [&](const std::string& list) { return part_for(list, direction); });
  };
  const auto sizes = [&](const char* name, auto reader) {
    return settings.read(name, [&](const std::string&) { return reader(part(name), base); });
  };
  if (!part("bssplit").empty()) return sizes("bssplit", sizes_of_split);
  if (!part("bsrange").empty()) return sizes("bsrange", sizes_of_range);
  return {{{part("bs").empty() ? kDefaultBlock : sizes("bs", read_block), 1}}};
}

}  // namespace lockstep::fio
