#include "agent/workloads/files/stock_files.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/scratch_names.h"

namespace lockstep {
namespace {

void append_decimal(std::string& text, uint64_t number) {
  std::array<char, 20> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  text.append(digits.data(), end - digits.data());
}

}  // namespace

StockFiles::StockFiles(const pb::TreeStock& stock)
    : seed_(stock.seed()), per_directory_(stock.per_directory()), sizes_(stock.sizes()) {
  for (const pb::TreeStock::Share& share : stock.shares()) {
    ids_.push_back(share.id());
    firsts_.push_back(firsts_.back() + share.files());
  }
}

void StockFiles::name_directory(std::string& path, uint32_t id,
                                std::optional<uint64_t> leaf) const {
  constexpr std::string_view kName = "/lockstep.files.";
  static_assert(kName.substr(1).starts_with(kOwnPrefix));
  path = kName.substr(1);
  if (per_directory_ == 0) {
    path += "shared";
    return;
  }
  append_decimal(path, id);
  if (leaf) append_decimal(path += kName, *leaf);
}

void StockFiles::locate(uint64_t number, TreeFile& file) const {
  const size_t share = std::ranges::upper_bound(firsts_, number) - firsts_.begin() - 1;
  const uint64_t index = number - firsts_[share];
  name_directory(file.path, ids_[share], index / std::max<uint64_t>(per_directory_, 1));
  append_entry_name(file.path += '/', 'f', ids_[share], index);
  file.id = mix_bits(seed_ + mix_bits((uint64_t{ids_[share]} << 32) + index));
  file.size = sizes_.size_for(mix_bits(file.id));
}

std::string StockFiles::directory_of(size_t share) const {
  std::string path;
  name_directory(path, ids_[share], std::nullopt);
  return path;
}

std::vector<std::string> StockFiles::leaves_of(size_t share) const {
  if (per_directory_ == 0) return {directory_of(share)};
  std::vector<std::string> leaves;
  while (leaves.size() * per_directory_ < firsts_[share + 1] - firsts_[share]) {
    const uint64_t leaf = leaves.size();
    name_directory(leaves.emplace_back(), ids_[share], leaf);
  }
  return leaves;
}

void append_entry_name(std::string& path, char kind, uint32_t id, uint64_t index) {
  append_decimal((path += kOwnPrefix) += kind, id);
  std::array<char, 9> digits = {'.'};
  for (size_t place = 8; place > 0; --place, index >>= 4) {
    digits[place] = "0123456789abcdef"[index & 15];
  }
  path.append(digits.data(), digits.size());
}

std::string_view directory_in(std::string_view path) { return path.substr(0, path.rfind('/')); }

}  // namespace lockstep
