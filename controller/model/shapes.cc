#include "controller/model/shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>

#include "common/error.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr size_t kMostSizesInMix = 64;
constexpr double kSteepestZipf = 10;

pb::WeightedSize parse_weighted_size(const std::string& part) {
  const std::vector<std::string> halves = split(part, ':');
  const auto weight = halves.size() == 2 ? positive_weight(halves[1]) : std::nullopt;
  if (!weight) {
    throw bad_input(
        fmt::format("'{}' is not a size with a weight above 0; write a mix as in 4k:70+64k:30",
                    printable(part.substr(0, 60))));
  }
  pb::WeightedSize size;
  size.set_bytes(parse_size(halves[0]));
  size.set_weight(*weight);
  return size;
}

}  // namespace

std::optional<double> positive_weight(std::string_view text) {
  if (text.ends_with('%')) text = trim(text.substr(0, text.size() - 1));
  double number = 0;
  const auto [stop, error] =
      std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (error == std::errc() && stop == text.end() && number > 0 && number < 1e15) return number;
  return std::nullopt;
}

bool is_size_mix(std::string_view text) { return text.find_first_of(":+") != std::string::npos; }

std::vector<pb::WeightedSize> parse_size_mix(std::string_view text) {
  if (!is_size_mix(text)) return {parse_weighted_size(std::string(text) + ":1")};
  const std::vector<std::string> parts = split(text, '+');
  if (parts.size() > kMostSizesInMix) {
    throw bad_input(fmt::format("a mix has at most {} sizes; join some", kMostSizesInMix));
  }
  std::vector<pb::WeightedSize> mix;
  double total = 0;
  for (const std::string& part : parts) {
    const pb::WeightedSize size = parse_weighted_size(part);
    if (std::ranges::count(mix, size.bytes(), &pb::WeightedSize::bytes) > 0) {
      throw bad_input(fmt::format("the mix has {} twice; give it one weight",
                                  format_bytes(static_cast<double>(size.bytes()))));
    }
    mix.push_back(size);
    total += size.weight();
  }
  if (text.find('%') != std::string::npos && std::abs(total - 100) > 0.5) {
    throw bad_input(fmt::format(
        "the shares add up to {:g}%; make that 100, or drop the % for relative weights", total));
  }
  return mix;
}

uint64_t largest_size(const std::vector<pb::WeightedSize>& mix) {
  return std::ranges::max(mix, {}, &pb::WeightedSize::bytes).bytes();
}

double mean_size(const std::vector<pb::WeightedSize>& mix) {
  double bytes = 0;
  double weights = 0;
  for (const pb::WeightedSize& size : mix) {
    bytes += static_cast<double>(size.bytes()) * size.weight();
    weights += size.weight();
  }
  return bytes / weights;
}

pb::Skew parse_skew(std::string_view text) {
  const std::vector<std::string> words = split(lower_case(text), ':');
  const auto number = [&](size_t place) { return positive_weight(words[place]).value_or(0); };
  pb::Skew skew;
  if (words.size() == 1 && words[0] == "uniform") return skew;
  if (words.size() == 2 && words[0] == "zipf" && number(1) > 0 && number(1) <= kSteepestZipf) {
    skew.set_zipf(number(1));
    return skew;
  }
  if (words.size() == 3 && words[0] == "hot" && number(1) > 0 && number(1) < 100 && number(2) > 0 &&
      number(2) <= 100) {
    for (const bool hot : {true, false}) {
      pb::Skew::Zone& zone = *skew.add_zones();
      zone.set_extent(hot ? number(1) : 100 - number(1));
      zone.set_choices(hot ? number(2) : 100 - number(2));
    }
    return skew;
  }
  if (words.size() % 2 == 1 && words.size() < 2 * kMostSizesInMix + 2 && words[0] == "zones") {
    bool sound = true;
    double choices = 0;
    for (size_t place = 1; place < words.size(); place += 2) {
      pb::Skew::Zone& zone = *skew.add_zones();
      zone.set_extent(number(place));
      zone.set_choices(number(place + 1));
      sound = sound && zone.extent() > 0 && (zone.choices() > 0 || words[place + 1] == "0");
      choices += zone.choices();
    }
    if (sound && choices > 0) return skew;
  }
  throw bad_input(fmt::format(
      "--skew {} makes no sense; give zipf:1.2 (an exponent above 0, up to {}), hot:20:80 (the "
      "first 20% take 80% of the operations), zones:5:50:95:50 (more such pairs) or uniform",
      printable(text.substr(0, 60)), kSteepestZipf));
}

}  // namespace lockstep
