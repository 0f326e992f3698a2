#pragma once

#include <optional>
#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// "disk" and "write" for "disk.write". A name with no dot is both.
inline std::string family_name(const std::string& test) { return test.substr(0, test.find('.')); }
inline std::string name_in_family(const std::string& test) {
  return test.substr(test.find('.') + 1);
}

// A counter of a measurement or of one of its hosts; nothing where it was not kept.
template <typename Figure>
std::optional<double> counter_of(const Figure& figure, const std::string& name) {
  const auto found = figure.evidence().find(name);
  return found == figure.evidence().end() ? std::nullopt : std::optional(found->second);
}

using EvidenceMap = google::protobuf::Map<std::string, double>;

// A piece of evidence, or 0 where there is none.
inline double evidence_in(const EvidenceMap& evidence, const std::string& name) {
  const auto found = evidence.find(name);
  return found == evidence.end() ? 0 : found->second;
}

// Empty where there is no such param, or it is no text.
inline std::string param_text(const pb::Measurement& measurement, const std::string& name) {
  const auto found = measurement.params().find(name);
  return found == measurement.params().end() ? "" : found->second.string_value();
}

inline double workers_of(const pb::Measurement& measurement) {
  double workers = 0;
  for (const pb::HostFigure& host : measurement.hosts()) workers += host.workers_size();
  return workers;
}

}  // namespace lockstep
