#include "controller/analysis/knee.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"

namespace lockstep {
namespace {

constexpr double kKneeShareOfPeak = 0.95;
// Headers leave 94% of an Ethernet link for data.
constexpr double kFullShareOfLink = 0.88;
constexpr double kBusyServerShare = 0.9;

bool client_links_are_full(const pb::Measurement& measurement, const pb::Result& result) {
  struct ClientLink {
    double capacity = 0;
    double carried = 0;
  };
  std::map<std::string, const pb::HostInfo*> infos;
  for (const pb::HostInfo& info : result.hosts()) infos[info.name()] = &info;
  // Agents on one machine share its link.
  std::map<std::string, ClientLink> by_machine;
  for (const pb::HostFigure& host : measurement.hosts()) {
    if (host.workers().empty()) continue;
    const auto info = infos.find(host.name());
    if (info == infos.end() || !info->second->inventory().contains("nic.speed_mbit")) return false;
    ClientLink& link = by_machine[info->second->machine_id()];
    const std::string& megabits = info->second->inventory().at("nic.speed_mbit");
    link.capacity = std::strtod(megabits.c_str(), nullptr) * 1e6 / 8;
    link.carried += host.value();
  }
  return !by_machine.empty() && std::ranges::all_of(by_machine, [](const auto& entry) {
    // A virtual link can carry more than it claims, and then its claim is no limit.
    const auto [capacity, carried] = entry.second;
    return carried >= kFullShareOfLink * capacity && carried <= capacity;
  });
}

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

std::string limit_of(const pb::Measurement& measurement, const pb::Result& result) {
  if (measurement.unit() == "B/s" && client_links_are_full(measurement, result)) {
    return "client link";
  }
  if (has_finding(measurement, "cpu-bound")) return "client CPU";
  if (counter_of(measurement, "observed_cpu_share") >= kBusyServerShare) return "server CPU";
  return "server or path";
}

}  // namespace lockstep
