#include "common/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <utf8proc.h>
#include <algorithm>
#include <array>
#include <cctype>
#include <memory>
#include <utility>

namespace lockstep {
namespace {

// The first character of the text, and its length in bytes, which is negative if it is no UTF-8.
std::pair<int32_t, ptrdiff_t> first_character(std::string_view text) {
  int32_t code = 0;
  const ptrdiff_t length =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  return {code, length};
}

}  // namespace

std::string_view trim(std::string_view text) {
  const auto trimmed = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {trimmed.data(), trimmed.size()};
}

std::string_view without_bom(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string lower_case(std::string_view text) {
  return absl::AsciiStrToLower({text.data(), text.size()});
}

std::string case_folded(std::string_view text) {
  const std::string valid = printable(text);
  const std::unique_ptr<uint8_t, void (*)(void*)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const uint8_t*>(valid.c_str())), std::free);
  return folded ? reinterpret_cast<const char*>(folded.get()) : valid;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces =
      absl::StrSplit(absl::string_view(text.data(), text.size()), separator);
  for (std::string& piece : pieces) absl::StripAsciiWhitespace(&piece);
  return pieces;
}

std::vector<std::string> split_words(std::string_view text) {
  return absl::StrSplit(absl::string_view(text.data(), text.size()), absl::ByAnyChar(" \t\n\v\f\r"),
                        absl::SkipEmpty());
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    const bool is_safe = length > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC;
    shown += is_safe ? std::string(text.substr(0, length))
                     : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(is_safe ? length : 1);
  }
  return shown;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    width += length > 0 ? utf8proc_charwidth(code) : 1;
    text.remove_prefix(std::max<ptrdiff_t>(length, 1));
  }
  return width;
}

std::string wrapped(std::string_view start, std::string_view text, size_t indent, size_t width) {
  std::string lines;
  std::string line(start);
  bool has_word = false;
  for (const std::string& word : split_words(text)) {
    if (has_word && display_width(line) + 1 + display_width(word) > width) {
      lines += std::exchange(line, std::string(indent, ' ')) + "\n";
      has_word = false;
    }
    line += (std::exchange(has_word, true) ? " " : "") + word;
  }
  return lines + line + "\n";
}

std::string with_dashes(std::string name) {
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string with_underscores(std::string name) {
  std::ranges::replace(name, '-', '_');
  return name;
}

std::string shell_quote(std::string_view text) {
  const auto plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("-_./:,=+@%").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string list_in_words(std::vector<std::string> parts) {
  if (parts.size() < 2) return join(parts, "");
  const std::string last = parts.back();
  parts.pop_back();
  return join(parts, ", ") + " and " + last;
}

std::string name_some(const std::vector<std::string>& names) {
  constexpr size_t kShown = 6;
  if (names.size() <= kShown) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + kShown}, ", "),
                     names.size() - kShown);
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace lockstep
