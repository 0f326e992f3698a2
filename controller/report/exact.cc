#include "controller/report/exact.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lockstep {

std::string exact_number(double value) {
  const bool whole = value == std::floor(value) && std::abs(value) < 1e19;
  return whole ? fmt::format("{:.0f}", value) : fmt::format("{}", value);
}

std::string exact_param(const google::protobuf::Value& value) {
  if (value.has_number_value()) return exact_number(value.number_value());
  if (value.has_bool_value()) return value.bool_value() ? "true" : "false";
  return value.string_value();
}

std::map<std::string, std::string> exact_params(const pb::Measurement& measurement) {
  std::map<std::string, std::string> params;
  for (const auto& [name, value] : measurement.params()) params[name] = exact_param(value);
  return params;
}

bool param_is_bytes(const std::string& name) {
  return name == "block" || name == "align" || name.ends_with("size");
}

std::string identity_of(const pb::Measurement& measurement) {
  std::string identity = measurement.test() + '\n' + measurement.unit();
  for (const auto& [name, text] : exact_params(measurement)) identity += '\n' + name + '=' + text;
  return identity;
}

std::vector<std::pair<std::string, double>> latency_figures(const pb::Latency& latency) {
  return {{"min", latency.min()},   {"mean", latency.mean()},   {"stddev", latency.stddev()},
          {"p50", latency.p50()},   {"p90", latency.p90()},     {"p99", latency.p99()},
          {"p999", latency.p999()}, {"p9999", latency.p9999()}, {"max", latency.max()}};
}

std::vector<std::string> finding_codes(const pb::Measurement& measurement) {
  std::vector<std::string> codes;
  for (const pb::Finding& finding : measurement.findings()) {
    if (std::ranges::count(codes, finding.code()) == 0) codes.push_back(finding.code());
  }
  return codes;
}

}  // namespace lockstep
