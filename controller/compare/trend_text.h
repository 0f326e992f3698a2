#pragma once

#include <string>

#include "proto/history.pb.h"

namespace lockstep {

std::string render_trends(const pb::Trends& trends);
// The closing lines of --fail-below.
std::string render_trend_gate(const pb::Trends& trends, double percent);
bool fails_gate(const pb::Trend& trend, double percent);

}  // namespace lockstep
