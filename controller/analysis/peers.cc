#include "controller/analysis/peers.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

std::string inventory_fact(const pb::HostInfo& host, const std::string& name) {
  const auto found = host.inventory().find(name);
  return found == host.inventory().end() ? "absent" : found->second;
}

}  // namespace

double Yardstick::reference(const std::vector<double>& values) const {
  return quantile(values, higher_is_better ? 0.75 : 0.25);
}

double Yardstick::relative_speed(double value, double reference) const {
  if (value == reference) return 1;
  return higher_is_better ? value / reference : reference / value;
}

std::vector<std::string> inventory_differences(const pb::HostInfo& host,
                                               const std::vector<const pb::HostInfo*>& peers) {
  std::set<std::string> names;
  for (const auto& [name, fact] : host.inventory()) names.insert(name);
  for (const pb::HostInfo* peer : peers) {
    for (const auto& [name, fact] : peer->inventory()) names.insert(name);
  }
  names.erase("host.name");
  std::vector<std::string> differences;
  for (const std::string& name : names) {
    std::map<std::string, size_t> votes;
    for (const pb::HostInfo* peer : peers) ++votes[inventory_fact(*peer, name)];
    const std::string own = inventory_fact(host, name);
    for (const auto& [usual, count] : votes) {
      if (2 * count <= peers.size() || usual == own) continue;
      differences.push_back(fmt::format("{} is {}, not {}", name, own, usual));
    }
  }
  return differences;
}

std::string advice_on_slow_host(const pb::Result& run, size_t host, const std::set<size_t>& peers,
                                const std::string& usual_causes) {
  constexpr size_t kMostShown = 6;
  std::vector<const pb::HostInfo*> infos;
  infos.reserve(peers.size());
  for (const size_t peer : peers) infos.push_back(&run.hosts(static_cast<int>(peer)));
  auto differences = inventory_differences(run.hosts(static_cast<int>(host)), infos);
  if (differences.empty())
    return "its hardware and settings match the other hosts', so check " + usual_causes;
  if (differences.size() > kMostShown) {
    const size_t more = differences.size() - kMostShown;
    differences.resize(kMostShown);
    differences.push_back(counted(more, "more difference"));
  }
  return join(differences, "; ");
}

}  // namespace lockstep
