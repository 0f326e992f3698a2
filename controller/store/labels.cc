#include "controller/store/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr size_t kMostLabels = 32;
constexpr size_t kLongestPlainName = 40;
constexpr size_t kLongestLabelValue = 256;

bool is_plain_name(std::string_view name) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  return !name.empty() && name.size() <= kLongestPlainName && name[0] != '.' && name[0] != '-' &&
         std::ranges::all_of(name, plain);
}

bool begins_a_label(std::string_view text) {
  const size_t sign = text.find('=');
  return sign != std::string_view::npos && is_plain_name(trim(text.substr(0, sign)));
}

}  // namespace

Option label_option(const std::string& group, const std::string& help) {
  return Option::text("label", "K=V", help).repeated().in(group);
}

void check_plain_name(std::string_view kind, const std::string& name) {
  if (is_plain_name(name)) return;
  throw bad_input(fmt::format("'{}' cannot name a {}; use up to {} letters, digits and ._-",
                              name.substr(0, 60), kind, kLongestPlainName));
}

Labels parse_labels(std::string_view text) {
  Labels labels;
  while (!trim(text).empty()) {
    if (!begins_a_label(text)) {
      throw bad_input(fmt::format(
          "--label: '{}' is not NAME=VALUE; write it as firmware=9.1, with a name of letters, "
          "digits and ._-",
          text.substr(0, 60)));
    }
    const size_t sign = text.find('=');
    size_t end = text.find(',', sign);
    while (end != std::string_view::npos && !begins_a_label(text.substr(end + 1))) {
      end = text.find(',', end + 1);
    }
    labels[std::string(trim(text.substr(0, sign)))] =
        printable(trim(text.substr(0, end).substr(sign + 1)));
    text = end == std::string_view::npos ? "" : text.substr(end + 1);
  }
  check_labels(labels);
  return labels;
}

void check_labels(const Labels& labels) {
  if (labels.size() > kMostLabels) {
    throw bad_input(fmt::format("that is over {} labels, the limit; give fewer", kMostLabels));
  }
  for (const auto& [name, value] : labels) {
    check_plain_name("label", name);
    if (value.size() <= kLongestLabelValue) continue;
    throw bad_input(fmt::format("the label {} is over {} bytes, the limit; shorten it", name,
                                kLongestLabelValue));
  }
}

std::string describe_labels(const Labels& labels) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : labels) pairs.push_back(name + "=" + value);
  return printable(join(pairs, ", "));
}

}  // namespace lockstep
