#include "controller/model/doubts.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/text.h"
#include "controller/model/option_rules.h"

namespace lockstep {
namespace {

std::optional<std::string> doubt_about_percent(const std::string& text) {
  const double percent = parse_percent(text);
  if (percent <= 0 || percent >= 1 || text.ends_with('%')) return std::nullopt;
  return fmt::format("{0} is read as {0}%; you may have meant {1:g}", text, percent * 100);
}

std::optional<std::string> doubt_about_value(const Option& option, const std::string& text) {
  for (const std::string& piece : split(text, ',')) {
    // Mixes and words such as "auto" leave no doubt.
    if (piece.find_first_of(".0123456789") != 0) continue;
    if (piece.find_first_of(":+") != std::string::npos) continue;
    std::optional<std::string> doubt;
    if (option.kind == Option::Kind::kPercent) doubt = doubt_about_percent(piece);
    if (option.kind == Option::Kind::kRate) {
      const size_t dots = piece.find("..");
      doubt = doubt_about_rate(dots == std::string::npos ? piece : piece.substr(dots + 2));
    }
    if (doubt) return doubt;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> doubt_about_rate(const std::string& text) {
  const size_t slash = text.find("b/s");
  if (slash == std::string::npos || slash == 0 || text != lower_case(text) ||
      std::string_view("kmgt").find(text[slash - 1]) == std::string_view::npos) {
    return std::nullopt;
  }
  const double bytes_per_s = parse_rate(text).bytes_per_s;
  if (bytes_per_s == 0) return std::nullopt;
  return fmt::format("{} is read as bits, {}; for bytes write {}{}B/s", text,
                     format_bit_rate(bytes_per_s), text.substr(0, slash - 1),
                     static_cast<char>(std::toupper(text[slash - 1])));
}

std::vector<std::string> doubts_about(const std::vector<Settings>& tests) {
  std::set<std::string> warnings;
  std::set<std::string> used;
  std::map<std::string, std::string> unused;
  for (const Settings& settings : tests) {
    for (const Option& option : settings.options()) {
      if (!settings.is_on(option.name)) continue;
      if (const auto doubt = doubt_about_value(option, settings.typed(option.name))) {
        warnings.insert(printable(fmt::format("warning: --{} {}", option.name, *doubt)));
      }
      const auto met = [&](const std::string& need) { return settings.meets(need); };
      if (option.needs.empty() || std::ranges::any_of(option.needs, met)) {
        used.insert(option.name);
      } else {
        unused.emplace(option.name, fmt::format("note: no chosen test uses --{}; it is for {}",
                                                option.name, flags_in_words(option.needs)));
      }
    }
  }
  std::vector<std::string> lines(warnings.begin(), warnings.end());
  for (const auto& [name, note] : unused) {
    if (!used.contains(name)) lines.push_back(note);
  }
  return lines;
}

}  // namespace lockstep
