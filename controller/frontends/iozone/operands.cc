#include "controller/frontends/iozone/operands.h"

#include <fmt/format.h>

#include <cctype>
#include <cstdlib>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep::iozone {
namespace {

// IOzone takes the leading integer, and only the last character as a unit.
uint64_t kib_as_iozone_reads(const std::string& text) {
  const uint64_t number = std::strtoull(text.c_str(), nullptr, 10);
  if (text.ends_with('m')) return number * 1024;
  return text.ends_with('g') ? number * 1024 * 1024 : number;
}

}  // namespace

uint64_t parse_kib(const std::string& text, std::vector<std::string>& warnings) {
  const std::string clean = lower_case(trim(text));
  const bool bare = !clean.empty() && clean.find_first_not_of("0123456789.") == std::string::npos;
  const uint64_t bytes = parse_size(bare ? clean + "k" : clean);
  if (bytes % kKiB != 0 || bytes > kMaxFileBytes) {
    throw bad_input("sizes are whole KiB up to 1024t; write one such as 64, 64k, 16m or 4g");
  }
  if (const uint64_t misread = kib_as_iozone_reads(clean); misread != bytes / kKiB) {
    warnings.push_back(fmt::format("{} is taken as {} kB; IOzone would read it as {} kB", text,
                                   bytes / kKiB, misread));
  }
  return bytes / kKiB;
}

uint64_t parse_between(const std::string& text, uint64_t least, uint64_t most) {
  const uint64_t number = parse_count(text);
  if (number < least || number > most) {
    throw bad_input(fmt::format("it is out of range; give {} to {}", least, most));
  }
  return number;
}

bool is_size_unit(const std::string& word) {
  const std::string unit = lower_case(word);
  if (unit.empty() || unit.find_first_of("kmgt") != 0) return false;
  return unit.size() == 1 || unit.substr(1) == "b" || unit.substr(1) == "ib";
}

}  // namespace lockstep::iozone
