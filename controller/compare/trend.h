#pragma once

#include <string>

#include "controller/store/archive.h"

namespace lockstep {

// A trend for each figure that the query selects, those that got worst first.
pb::Trends find_trends(Archive& archive, const pb::FigureQuery& query);
// Whether it has so few runs that a step could hide in their noise.
bool is_too_short(const pb::Trend& trend);
std::string render_trends(const pb::Trends& trends);

}  // namespace lockstep
