#include "controller/report/params.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/sources.h"
#include "controller/report/exact.h"

namespace lockstep {
namespace {

// Params come in this order, and the rest by name.
size_t display_rank(const std::string& name) {
  constexpr std::array<std::string_view, 12> kOrder = {"name",    "company", "case",  "target",
                                                       "on",      "size",    "block", "clients",
                                                       "threads", "engine",  "depth", "cache"};
  return std::ranges::find(kOrder, name) - kOrder.begin();
}

std::vector<std::string> select_params(const Measurements& measurements, bool varying) {
  std::set<std::string> all;
  for (const pb::Measurement* measurement : measurements) {
    for (const auto& [name, value] : measurement->params()) all.insert(name);
  }
  std::vector<std::string> selected;
  for (const std::string& name : all) {
    const std::string first = format_param(*measurements[0], name);
    const bool differs = std::ranges::any_of(
        measurements, [&](const auto* other) { return format_param(*other, name) != first; });
    if (differs == varying) selected.push_back(name);
  }
  std::ranges::stable_sort(selected, {}, display_rank);
  return selected;
}

// Exact, since two settings must never look alike.
std::string format_exact_bytes(double bytes) {
  std::string rounded = format_bytes(bytes);
  if (bytes < 0 || bytes > 0x1p60 || bytes != std::floor(bytes)) return rounded;
  const auto whole = static_cast<uint64_t>(bytes);
  if (parse_size(rounded) == whole) return rounded;
  if (whole % kMiB == 0) return fmt::format("{} MiB", whole / kMiB);
  return whole % kKiB == 0 ? fmt::format("{} KiB", whole / kKiB) : fmt::format("{} B", whole);
}

}  // namespace

std::vector<Measurements> group_by_test(const pb::Result& result) {
  std::map<std::string, size_t> places;
  std::vector<Measurements> groups;
  for (const pb::Measurement& measurement : result.results()) {
    const auto [place, added] = places.emplace(measurement.test(), groups.size());
    if (added) groups.emplace_back();
    groups[place->second].push_back(&measurement);
  }
  return groups;
}

const pb::Measurement& best_measurement(const Measurements& group) {
  return **std::ranges::max_element(group, {}, [](const pb::Measurement* m) {
    return std::tuple(m->has_value(), std::ranges::count(m->marks(), "peak"),
                      std::ranges::none_of(finding_codes(*m), blames_a_cache),
                      lower_is_better(*m) ? -m->value() : m->value());
  });
}

std::string format_param(const std::string& name, const google::protobuf::Value& value) {
  if (value.has_bool_value()) return value.bool_value() ? "yes" : "no";
  if (!value.has_number_value()) return printable(value.string_value());
  const double number = value.number_value();
  if (param_is_bytes(name) || name.ends_with("_bytes")) {
    return format_exact_bytes(number);
  }
  if (name.ends_with("_s")) return format_ns(number * 1e9);
  return fmt::format("{}", number);
}

std::string format_param(const pb::Measurement& measurement, const std::string& name) {
  const auto found = measurement.params().find(name);
  return found == measurement.params().end() ? "" : format_param(name, found->second);
}

std::string format_figure(const std::string& test, const std::string& unit, double value) {
  // Every byte of a packet's size matters.
  if (unit == "B" && family_name(test) == "net") return fmt::format("{:.0f} B", value);
  const bool in_bits = unit == "B/s" && family_name(test) == "net";
  return in_bits ? format_bit_rate(value) : format_value(value, unit);
}

std::string format_figure(const pb::Measurement& measurement, double value) {
  return format_figure(measurement.test(), measurement.unit(), value);
}

std::vector<std::string> varying_params(const Measurements& measurements) {
  std::vector<std::string> varying = select_params(measurements, true);
  if (std::ranges::count(varying, "name") == 0) return varying;
  // Where the tests' names tell the figures apart, their other differences are no axes.
  std::vector<std::string> naming = varying;
  std::erase_if(naming,
                [](const std::string& name) { return display_rank(name) > display_rank("case"); });
  std::set<std::string> labels;
  for (const auto* measurement : measurements) labels.insert(describe_params(*measurement, naming));
  return labels.size() == measurements.size() ? naming : varying;
}

std::vector<std::string> fixed_params(const Measurements& measurements) {
  return select_params(measurements, false);
}

std::string describe_params(const pb::Measurement& measurement,
                            const std::vector<std::string>& names) {
  std::vector<std::string> parts;
  for (const std::string& name : names) {
    const auto found = measurement.params().find(name);
    if (found == measurement.params().end()) continue;
    std::string label = printable(name.ends_with("_s") ? name.substr(0, name.size() - 2) : name);
    std::ranges::replace(label, '_', ' ');
    const std::string value = format_param(name, found->second);
    if (found->second.has_bool_value()) {
      if (found->second.bool_value()) parts.push_back(label);
    } else {
      parts.push_back(name == "case" || name == "company" || name == "name"
                          ? value
                          : fmt::format("{} {}", label, value));
    }
  }
  return join(parts, ", ");
}

}  // namespace lockstep
