#include "controller/analysis/steady.h"
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include "common/error.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/findings.h"

namespace lockstep {
namespace {

constexpr size_t kRounds = 5;
constexpr double kMostRange = 0.2;
constexpr double kMostExcursion = 0.1;

size_t whole_points(const pb::Series& series) {
  if (series.step_s() <= 0) return 0;
  return std::min<size_t>(static_cast<size_t>((series.end_s() / series.step_s()) + 1e-6),
                          std::min(series.ops_per_s_size(), series.bytes_per_s_size()));
}

}  // namespace

SteadyRule::SteadyRule(const std::string& rule, Nanos window, Nanos skipped)
    : window_s_(to_seconds(window)), skipped_s_(to_seconds(skipped)) {
  const std::vector<std::string> parts = split(lower_case(trim(rule)), ':');
  const std::vector<std::string> kinds = {"iops", "bw", "iops-slope", "bw-slope"};
  if (parts.size() != 2 || std::ranges::count(kinds, parts[0]) == 0) {
    throw bad_input("write iops, bw, iops-slope or bw-slope, a colon and a limit, as in iops:2%");
  }
  of_bytes_ = parts[0].starts_with("bw");
  of_slope_ = parts[0].ends_with("slope");
  in_percent_ = parts[1].ends_with('%');
  if (!absl::SimpleAtod(parts[1].substr(0, parts[1].size() - (in_percent_ ? 1 : 0)), &limit_)) {
    limit_ = static_cast<double>(parse_size(parts[1]));
  }
  if (!std::isfinite(limit_) || limit_ <= 0) throw bad_input("its limit must be above 0");
}

std::optional<SteadyRule::Verdict> SteadyRule::judge(const pb::Series& series, size_t end) const {
  if (end == 0) return std::nullopt;
  const double step_s = series.step_s();
  const size_t count =
      is_users() ? static_cast<size_t>(std::max(std::ceil((window_s_ / step_s) - 1e-6), 2.0))
                 : kRounds;
  if (end < count || static_cast<double>(end - count) * step_s < skipped_s_ - 1e-6)
    return std::nullopt;
  const std::span bytes(series.bytes_per_s().data() + (end - count), count);
  const std::span ops(series.ops_per_s().data() + (end - count), count);
  const auto points = static_cast<double>(count);
  Verdict verdict{
      .stretch = {static_cast<double>(end - count) * step_s, static_cast<double>(end) * step_s},
      .bytes_per_s = std::reduce(bytes.begin(), bytes.end()) / points,
      .ops_per_s = std::reduce(ops.begin(), ops.end()) / points};
  const bool of_bytes = is_users() ? of_bytes_ : verdict.bytes_per_s > 0;
  const std::span rates = of_bytes ? bytes : ops;
  const double mean = of_bytes ? verdict.bytes_per_s : verdict.ops_per_s;
  double covariance = 0;
  double variance = 0;
  for (size_t i = 0; i < count; ++i) {
    const double from_middle_s = (static_cast<double>(i) - ((points - 1) / 2)) * step_s;
    covariance += (rates[i] - mean) * from_middle_s;
    variance += from_middle_s * from_middle_s;
  }
  const auto [least, most] = std::ranges::minmax(rates);
  verdict.departure = std::max(mean - least, most - mean);
  verdict.slope = covariance / variance;
  verdict.criterion = of_slope_ ? verdict.slope : verdict.departure;
  if (in_percent_ && mean > 0) verdict.criterion *= 100 / mean;
  const double excursion = std::abs(verdict.slope) * step_s * (points - 1);
  // A stall is level too.
  verdict.holds = mean > 0 && (is_users() ? std::abs(verdict.criterion) < limit_
                                          : most - least <= kMostRange * mean &&
                                                excursion <= kMostExcursion * mean);
  return verdict;
}

std::optional<SteadyRule::Verdict> SteadyRule::latest(const pb::Series& series) const {
  return judge(series, whole_points(series));
}

std::optional<SteadyRule::Verdict> SteadyRule::final(const pb::Series& series) const {
  for (size_t end = whole_points(series); const auto verdict = judge(series, end); --end) {
    if (verdict->holds) return verdict;
  }
  return latest(series);
}

void SteadyRule::report(pb::Measurement& figure, const std::optional<Verdict>& verdict) const {
  if ((!verdict || !verdict->holds) && figure.has_value() && !has_finding(figure, "unsteady")) {
    add_finding(figure, is_users() ? Cause("never-settled") : Cause("never-steady"),
                {{"window_s", figure.window_s()}, {"rounds", double{kRounds}}});
  }
  if (verdict && verdict->holds && !is_users()) {
    figure.add_notes(fmt::format(
        "the rate was watched for {}, so a longer burst would not show; --duration lengthens that",
        format_ns(verdict->stretch.to_s * 1e9)));
  }
  if (!verdict || !is_users()) return;
  figure.mutable_evidence()->insert({{"settled", verdict->holds ? 1.0 : 0.0},
                                     {"settling_from_s", verdict->stretch.from_s},
                                     {"settling_to_s", verdict->stretch.to_s},
                                     {"settling_bytes_per_s", verdict->bytes_per_s},
                                     {"settling_ops_per_s", verdict->ops_per_s},
                                     {"settling_departure", verdict->departure},
                                     {"settling_slope", verdict->slope},
                                     {"settling_criterion", verdict->criterion}});
}

}  // namespace lockstep
