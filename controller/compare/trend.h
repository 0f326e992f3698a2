#pragma once

#include <string>

#include "controller/store/archive.h"

namespace lockstep {

// A trend for each figure that the query selects, those that got worst first.
pb::Trends find_trends(Archive& archive, const pb::FigureQuery& query);
// The same, without what changed at each step.
pb::Trends trends_in(pb::FigureHistories histories);
// Whether it has so few runs that a step could hide in their noise.
bool is_too_short(const pb::Trend& trend);
// The share by which it is worse than it has been: at its level, or in its latest run. That is
// infinite where the latest runs gave no figure.
double shortfall_of(const pb::Trend& trend);
std::string trend_figure(const pb::FigureHistory& figure, double value);

}  // namespace lockstep
