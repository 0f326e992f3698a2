#include "controller/run/plan_reading.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"
#include "common/units.h"
#include "controller/model/doubts.h"

namespace lockstep {
namespace {

// A rate of bytes is given in each of the three ways that it might have been meant.
std::string limit_as_read(const Check& check) {
  std::string limit = format_value(check.limit, unit_symbol(check.unit));
  if (check.unit != Unit::kBytesPerSecond) return limit;
  const bool is_gigabytes = check.limit >= 1e9;
  return fmt::format("{} = {:.4g} {}B/s = {}", limit, check.limit / (is_gigabytes ? 1e9 : 1e6),
                     is_gigabytes ? 'G' : 'M', format_bit_rate(check.limit));
}

bool has_limit_with_unit(const Check& check) {
  return check.kind == Check::Kind::kAtLeast || check.kind == Check::Kind::kAtMost ||
         check.kind == Check::Kind::kLatencyAtMost;
}

}  // namespace

std::string render_reading(const ExpandedPlan& plan, const Settings& flags) {
  std::string text;
  const std::vector<std::string> told = doubts_about({flags});
  for (const std::string& doubt : plan.doubts) {
    if (std::ranges::count(told, doubt) == 0) text += "lockstep: " + doubt + "\n";
  }
  for (size_t index = 0; index < plan.checks.size(); ++index) {
    const Check& check = plan.checks[index];
    if (!has_limit_with_unit(check)) continue;
    const pb::CheckSpec& written = plan.spec.checks(static_cast<int>(index));
    const std::string limit(trim(written.limit()));
    text += printable(fmt::format("Limit for {}: {} \"{}\" is {}",
                                  check.test.empty() ? "every test" : check.test,
                                  written.condition(), limit, limit_as_read(check))) +
            "\n";
    if (check.unit != Unit::kBytesPerSecond) continue;
    if (const auto doubt = doubt_about_rate(limit)) {
      text += "lockstep: warning: " + printable(*doubt) + "\n";
    }
  }
  return text;
}

}  // namespace lockstep
