#pragma once

#include <string>
#include <vector>

#include "controller/analysis/figure_facts.h"
#include "proto/result.pb.h"

namespace lockstep {

using Measurements = std::vector<const pb::Measurement*>;

// The result's measurements, a list for each test, in the order of first appearance.
std::vector<Measurements> group_by_test(const pb::Result& result);

// A value as people read it: "4 KiB" for a block, "10 s" for a duration.
std::string format_param(const std::string& name, const google::protobuf::Value& value);
// The same for a measurement's param; empty if it has none of that name.
std::string format_param(const pb::Measurement& measurement, const std::string& name);

// The names of the params that differ among the measurements, and of those that all share.
std::vector<std::string> varying_params(const Measurements& measurements);
std::vector<std::string> fixed_params(const Measurements& measurements);

// "block 4 KiB, threads 2".
std::string describe_params(const pb::Measurement& measurement,
                            const std::vector<std::string>& names);

// Higher is better for rates and sizes, and lower for times and violations.
inline bool lower_is_better(const pb::Measurement& measurement) {
  return measurement.unit() == "ns" || measurement.unit() == "violations";
}

// Of a sweep or a search, which must not be empty. A search's own peak comes first, and a figure
// that a finding blames on a cache comes last.
const pb::Measurement& best_measurement(const Measurements& group);

// A value of a test or family, as its readers expect: a network's rate is in bits.
std::string format_figure(const std::string& test, const std::string& unit, double value);
std::string format_figure(const pb::Measurement& measurement, double value);

}  // namespace lockstep
