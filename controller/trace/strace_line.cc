#include "controller/trace/strace_line.h"

#include <absl/strings/escaping.h>
#include <algorithm>
#include <charconv>

#include "common/text.h"
#include "controller/trace/trace_lines.h"

namespace lockstep {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr int64_t kSecondNs = 1'000'000'000;
// Later than any date that strace will print, and early enough for nanoseconds to fit.
constexpr uint64_t kLatestSecond = 4'000'000'000;

// "1.25", or "10:11:12.25".
std::optional<int64_t> seconds_as_ns(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789:.") != kNowhere) return std::nullopt;
  const size_t point = std::min(text.find('.'), text.size());
  uint64_t seconds = 0;
  for (size_t at = 0; at < point; at = std::min(text.find(':', at), point) + 1)
    seconds = std::min(
        (60 * seconds) + std::min(leading_number(text.substr(at)).value_or(0), kLatestSecond),
        kLatestSecond);
  std::string fraction(text.substr(std::min(point + 1, text.size())));
  fraction.resize(9, '0');
  return (static_cast<int64_t>(seconds) * kSecondNs) +
         static_cast<int64_t>(leading_number(fraction).value_or(0));
}

size_t end_of_string(std::string_view text, size_t quote) {
  size_t at = quote + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::min(at, text.size());
}

// strace escapes any angle bracket of a path, but not the arrow between a socket's ends.
size_t end_of_annotation(std::string_view text, size_t bracket) {
  const size_t first = text.find_first_of("<>[", bracket + 1);
  const bool is_path = text.substr(bracket).starts_with("</");
  if (first != kNowhere && text[first] == '[' && !is_path) {
    const size_t end = text.find("]>", first);
    return end == kNowhere ? text.size() : end + 1;
  }
  return std::min(text.find('>', bracket), text.size());
}

std::string unescaped(std::string_view text) {
  std::string plain;
  return absl::CUnescape({text.data(), text.size()}, &plain) ? plain : std::string(text);
}

}  // namespace

StraceLine split_strace_line(std::string_view line) {
  StraceLine split;
  std::string_view rest = line;
  std::string_view word = take_word(rest);
  if (word == "[pid") word = take_word(rest);
  // With -Y a name follows the number.
  const std::string_view digits = word.substr(0, word.find_first_of("]<"));
  if (!digits.empty() && digits.find_first_not_of("0123456789") == kNowhere) {
    split.pid = leading_number(digits).value_or(0);
    word = take_word(rest = line = trim(rest));
  }
  split.time_ns = seconds_as_ns(word);
  if (split.time_ns) {
    split.is_relative = word.find(':') == kNowhere && *split.time_ns < 100'000'000 * kSecondNs;
    line = trim(rest);
  }
  if (const size_t start = line.rfind(" <"); line.ends_with('>') && start != kNowhere) {
    split.took_ns = seconds_as_ns(line.substr(start + 2, line.size() - start - 3));
    if (split.took_ns) line = line.substr(0, start);
  }
  split.body = line;
  return split;
}

StraceCall::StraceCall(std::string_view text) : text_(text) {
  const size_t open = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_?");
  if (open == kNowhere || text[open] != '(') return;
  name = text.substr(0, open);
  size_t start = open + 1;
  int depth = 1;
  size_t at = start;
  for (; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      at = end_of_string(text, at);
    } else if (letter == '<' &&
               (std::isdigit(static_cast<unsigned char>(text[at - 1])) != 0 ||
                text[at - 1] == 'D') &&
               !text.substr(at).starts_with("<<")) {
      at = end_of_annotation(text, at);
    } else if (letter == '(' || letter == '[' || letter == '{') {
      ++depth;
    } else if (letter == ')' || letter == ']' || letter == '}') {
      if (--depth == 0) break;
    } else if (letter == ',' && depth == 1) {
      arguments.push_back(trim(text.substr(start, at - start)));
      start = at + 1;
    }
  }
  arguments.push_back(trim(text.substr(start, at - start)));
  const std::string_view tail = at < text.size() ? trim(text.substr(at + 1)) : "";
  if (tail.starts_with("= ")) result = tail.substr(2);
}

std::optional<uint64_t> StraceCall::labelled(std::string_view label) const {
  const size_t place = text_.rfind(label);
  return place == kNowhere ? std::nullopt : leading_number(text_.substr(place + label.size()));
}

std::optional<uint64_t> StraceCall::returned() const { return leading_number(result); }

std::optional<uint64_t> leading_number(std::string_view text) {
  const bool is_hexadecimal = text.starts_with("0x");
  uint64_t number = 0;
  const auto outcome = std::from_chars(text.begin() + (is_hexadecimal ? 2 : 0), text.end(), number,
                                       is_hexadecimal ? 16 : 10);
  return outcome.ec == std::errc() ? std::optional(number) : std::nullopt;
}

std::string quoted_text(std::string_view argument) {
  return argument.starts_with('"') ? unescaped(argument.substr(1, end_of_string(argument, 0) - 1))
                                   : "";
}

std::string annotation_of(std::string_view argument) {
  constexpr std::string_view kDeleted = " (deleted)";
  const size_t bracket = argument.find('<');
  if (bracket == kNowhere) return "";
  std::string_view text =
      argument.substr(bracket + 1, end_of_annotation(argument, bracket) - bracket - 1);
  if (text.ends_with(kDeleted)) text.remove_suffix(kDeleted.size());
  return unescaped(text);
}

}  // namespace lockstep
