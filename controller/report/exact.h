#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/report/params.h"

namespace lockstep {

// A measurement's parts as programs read them: unrounded, and in a fixed order.

// A parameter as exact text: 4096, not "4 KiB".
std::string exact_param(const google::protobuf::Value& value);
// In order of name.
std::map<std::string, std::string> exact_params(const pb::Measurement& measurement);
// The shortest text that reads back as the same number, with no exponent for a whole one.
std::string exact_number(double value);
bool param_is_bytes(const std::string& name);
// Equal for measurements of the same thing.
std::string identity_of(const pb::Measurement& measurement);

// The figures of a Latency, by their names in the result.
std::vector<std::pair<std::string, double>> latency_figures(const pb::Latency& latency);
// Each code once.
std::vector<std::string> finding_codes(const pb::Measurement& measurement);

}  // namespace lockstep
