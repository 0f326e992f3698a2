#include "controller/analysis/settling.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "common/error.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/findings.h"

namespace lockstep {

Settling::Settling(const std::string& rule, Nanos window, Nanos skipped)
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

std::optional<Settling::Verdict> Settling::judge(const pb::Series& series) const {
  const double step_s = series.step_s();
  if (step_s <= 0) return std::nullopt;
  const size_t end = std::min<size_t>(static_cast<size_t>((series.end_s() / step_s) + 1e-6),
                                      std::min(series.ops_per_s_size(), series.bytes_per_s_size()));
  const auto count = static_cast<size_t>(std::max(std::ceil((window_s_ / step_s) - 1e-6), 2.0));
  if (end < count || static_cast<double>(end - count) * step_s < skipped_s_ - 1e-6)
    return std::nullopt;
  const std::span bytes(series.bytes_per_s().data() + (end - count), count);
  const std::span ops(series.ops_per_s().data() + (end - count), count);
  const auto points = static_cast<double>(count);
  Verdict verdict{.from_s = static_cast<double>(end - count) * step_s,
                  .to_s = static_cast<double>(end) * step_s,
                  .bytes_per_s = std::reduce(bytes.begin(), bytes.end()) / points,
                  .ops_per_s = std::reduce(ops.begin(), ops.end()) / points};
  const double mean = of_bytes_ ? verdict.bytes_per_s : verdict.ops_per_s;
  double covariance = 0;
  double variance = 0;
  for (size_t i = 0; i < count; ++i) {
    const double from_mean = (of_bytes_ ? bytes : ops)[i] - mean;
    const double from_middle_s = (static_cast<double>(i) - ((points - 1) / 2)) * step_s;
    verdict.departure = std::max(verdict.departure, std::abs(from_mean));
    covariance += from_mean * from_middle_s;
    variance += from_middle_s * from_middle_s;
  }
  verdict.slope = covariance / variance;
  verdict.criterion = of_slope_ ? verdict.slope : verdict.departure;
  if (in_percent_ && mean > 0) verdict.criterion *= 100 / mean;
  // A stall is level too.
  verdict.holds = mean > 0 && std::abs(verdict.criterion) < limit_;
  return verdict;
}

void add_settling(pb::Measurement& figure, const std::optional<Settling::Verdict>& verdict) {
  if (!verdict || !verdict->holds) {
    if (figure.has_value() && !has_finding(figure, "unsteady")) {
      add_finding(figure, "unsteady",
                  "the run ended before its rate had settled; run it for longer");
    }
  }
  if (!verdict) return;
  figure.mutable_evidence()->insert({{"settled", verdict->holds ? 1.0 : 0.0},
                                     {"settling_from_s", verdict->from_s},
                                     {"settling_to_s", verdict->to_s},
                                     {"settling_bytes_per_s", verdict->bytes_per_s},
                                     {"settling_ops_per_s", verdict->ops_per_s},
                                     {"settling_departure", verdict->departure},
                                     {"settling_slope", verdict->slope},
                                     {"settling_criterion", verdict->criterion}});
}

}  // namespace lockstep
