#include "controller/report/evidence.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/finding_words.h"

namespace lockstep {
namespace {

std::string evidence_label(std::string name) {
  static const std::map<std::string, std::string> kPlainWords = {
      {"from_storage_share", "not from the client's cache"},
      {"to_storage_share", "left the client's cache"},
      {"first_touch_ns", "a place read once"},
      {"second_touch_ns", "the same place read again"}};
  if (kPlainWords.contains(name)) return kPlainWords.at(name);
  for (const std::string_view suffix :
       {"_bytes_per_s", "_per_s", "_bytes", "_ns", "_s", "_share"}) {
    if (name.ends_with(suffix)) name.erase(name.size() - suffix.size());
  }
  std::ranges::replace(name, '_', ' ');
  return printable(name);
}

}  // namespace

std::string describe_evidence(const pb::Measurement& measurement) {
  std::vector<std::string> parts;
  if (measurement.unit() == "B/s" && measurement.bytes() > 0) {
    parts.push_back("counted " + format_bytes(measurement.bytes()));
  }
  const std::map<std::string, double> sorted(measurement.evidence().begin(),
                                             measurement.evidence().end());
  for (const auto& [name, value] : sorted) {
    if (value == 0 && !name.ends_with("_share")) continue;
    parts.push_back(evidence_label(name) + " " + format_quantity(name, value));
  }
  if (measurement.hosts_size() > 1 && measurement.clock_error_ns() > 0) {
    parts.push_back(fmt::format("start skew {} ± {}", format_ns(measurement.start_skew_ns()),
                                format_ns(measurement.clock_error_ns())));
  }
  return join(parts, ", ");
}

}  // namespace lockstep
