#include "common/scratch_names.h"

namespace lockstep {
namespace {

bool is_made_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

}  // namespace

bool is_own_name(std::string_view name) {
  if (!name.starts_with(kOwnPrefix)) return false;
  name.remove_prefix(kOwnPrefix.size());
  if (name == "probe") return true;
  if (name.ends_with(kLabelSuffix)) name.remove_suffix(kLabelSuffix.size());
  const size_t dot = name.find('.');
  if (dot == 0 || dot == std::string_view::npos) return false;
  const std::string_view kind = name.substr(0, dot);
  const std::string_view number = name.substr(dot + 1);
  if (kind == "data" || kind == "copy" || kind == "files" || kind == "directories") {
    return number == "shared" || is_made_of(number, "0123456789.");
  }
  // An entry of a metadata test: its kind, its worker and its index.
  return is_made_of(kind.substr(0, 1), "dfr") && is_made_of(kind.substr(1), "0123456789") &&
         is_made_of(number, "0123456789abcdef");
}

}  // namespace lockstep
