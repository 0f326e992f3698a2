#include "controller/analysis/knee.h"

#include <algorithm>

#include "controller/analysis/limit_rules.h"

namespace lockstep {
namespace {

constexpr double kKneeShareOfPeak = 0.95;

}  // namespace

Knee find_knee(const std::vector<LoadPoint>& points) {
  const size_t peak = std::ranges::max_element(points, {}, &LoadPoint::value) - points.begin();
  size_t knee = peak;
  for (size_t place = 0; place < points.size(); ++place) {
    const bool enough = points[place].value >= kKneeShareOfPeak * points[peak].value;
    if (enough && points[place].load < points[knee].load) knee = place;
  }
  return {peak, knee};
}

std::string side_of_the_limit(const pb::Measurement& peak) {
  const pb::Limit& limit = peak.limit();
  if (limit.code() == "client-cpu") return "client CPU";
  if (limit.code() == "server-cpu") return "server CPU";
  const auto link = std::ranges::find(limit.path(), "client link", &pb::PathPart::part);
  const bool is_own_link =
      limit.code() == "network" && link != limit.path().end() && link->busy_share() >= kFullLink;
  return is_own_link ? "client link" : "server or path";
}

}  // namespace lockstep
