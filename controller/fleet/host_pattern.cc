#include "controller/fleet/host_pattern.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr size_t kLongestPattern = 1 << 20;
constexpr size_t kLongestExpandedName = 400;

struct NumberSpan {
  uint32_t first = 0;
  uint32_t last = 0;
  // Leading zeros are kept to this many digits.
  size_t width = 0;
  uint32_t step = 1;
  // The numbers are then the codes of letters.
  bool letters = false;

  uint64_t count() const { return ((uint64_t{last} - first) / step) + 1; }
};

// Literal text, then the numbers that may follow it.
struct PatternPart {
  std::string text;
  std::vector<NumberSpan> spans;
};

Error bad_host_range(std::string_view pattern) {
  return bad_input(
      fmt::format("'{}' is not a range of hosts; write it like node[01-16,20], upwards",
                  printable(pattern.substr(0, 80))));
}

std::optional<uint32_t> read_range_end(std::string_view digits) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end() || digits.size() > 10) return std::nullopt;
  return number;
}

bool are_letters_of_one_case(const std::string& first, const std::string& last) {
  const auto both_within = [&](char low, char high) {
    return std::min(first[0], last[0]) >= low && std::max(first[0], last[0]) <= high;
  };
  return first.size() == 1 && last.size() == 1 && (both_within('a', 'z') || both_within('A', 'Z'));
}

// 7, 01-16, ClusterShell's 1-9/2, or Ansible's 01:16, 1:9:2 and a:f.
std::optional<NumberSpan> read_span(const std::string& text) {
  const bool by_colons = text.find(':') != std::string::npos;
  const std::vector<std::string> stepped = split(text, '/');
  if (stepped.empty() || stepped.size() > 2) return std::nullopt;
  std::vector<std::string> fields = split(stepped[0], by_colons ? ':' : '-');
  if (fields.empty() || fields.size() > (by_colons ? 3 : 2)) return std::nullopt;
  if (fields.size() == 1) fields.push_back(fields[0]);
  if (stepped.size() == 2) fields.push_back(stepped[1]);
  const bool letters = stepped[0].size() > 1 && are_letters_of_one_case(fields[0], fields[1]);
  const auto read_end = [&](const std::string& end) {
    return letters ? std::optional<uint32_t>(end[0]) : read_range_end(end);
  };
  const auto first = read_end(fields[0]);
  const auto last = read_end(fields[1]);
  const auto step = fields.size() == 3 ? read_range_end(fields[2]) : 1;
  if (fields.size() > 3 || !first || !last || *first > *last || step.value_or(0) == 0) {
    return std::nullopt;
  }
  return NumberSpan{*first, *last, fields[0].size(), *step, letters};
}

std::vector<NumberSpan> read_spans(std::string_view inside, std::string_view pattern) {
  std::vector<NumberSpan> spans;
  for (const std::string& piece : split(inside, ',')) {
    const auto span = read_span(piece);
    if (!span) throw bad_host_range(pattern);
    spans.push_back(*span);
  }
  if (spans.empty()) throw bad_host_range(pattern);
  return spans;
}

std::vector<PatternPart> read_pattern(std::string_view pattern) {
  if (pattern.size() > kLongestPattern) throw bad_host_range(pattern);
  std::vector<PatternPart> parts(1);
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '[') {
      parts.back().text += pattern[at];
      continue;
    }
    const size_t close = pattern.find(']', at);
    if (close == std::string_view::npos) throw bad_host_range(pattern);
    const std::string_view inside = pattern.substr(at + 1, close - at - 1);
    const bool is_ipv6 = inside.find("::") != std::string_view::npos ||
                         (std::ranges::count(inside, ':') > 2 && inside.find(',') > close);
    if (is_ipv6) {
      parts.back().text += fmt::format("[{}]", inside);
    } else {
      parts.back().spans = read_spans(inside, pattern);
      parts.emplace_back();
    }
    at = close;
  }
  // A long name times a long range would take gigabytes before any name was refused.
  size_t length = 0;
  for (const PatternPart& part : parts) length += part.text.size() + 1;
  if (length > kLongestExpandedName) {
    throw bad_input(
        fmt::format("'{}...' is too long for a host; separate hosts with commas or lines",
                    printable(pattern.substr(0, 40))));
  }
  return parts;
}

}  // namespace

std::vector<std::string> split_host_patterns(std::string_view text) {
  std::vector<std::string> patterns(1);
  bool bracketed = false;
  for (const char c : text) {
    if (c == '[' || c == ']') bracketed = c == '[';
    if (bracketed || (c != ',' && std::isspace(static_cast<unsigned char>(c)) == 0)) {
      patterns.back() += c;
    } else if (!patterns.back().empty()) {
      patterns.emplace_back();
    }
  }
  if (patterns.back().empty()) patterns.pop_back();
  return patterns;
}

size_t count_host_pattern(std::string_view pattern) {
  constexpr uint64_t kTooMany = kMaxHosts + 1;
  uint64_t names = 1;
  for (const PatternPart& part : read_pattern(pattern)) {
    uint64_t numbers = 0;
    for (const NumberSpan& span : part.spans) numbers += span.count();
    names = std::min(kTooMany, names * std::clamp<uint64_t>(numbers, 1, kTooMany));
  }
  return names;
}

std::vector<std::string> expand_host_pattern(std::string_view pattern) {
  std::vector<std::string> names(1);
  for (const PatternPart& part : read_pattern(pattern)) {
    for (std::string& name : names) name += part.text;
    if (part.spans.empty()) continue;
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const NumberSpan& span : part.spans) {
        for (uint64_t number = span.first; number <= span.last; number += span.step) {
          longer.push_back(span.letters ? name + static_cast<char>(number)
                                        : fmt::format("{}{:0{}}", name, number, span.width));
        }
      }
    }
    names = std::move(longer);
  }
  return names;
}

}  // namespace lockstep
