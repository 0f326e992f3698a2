#include "controller/families/net/patterns.h"

#include <algorithm>

namespace lockstep {
namespace {

// One turn of a round-robin tournament. An odd number of seats stand in a circle, and those that
// lie evenly about the turn's seat meet. That seat meets the host outside the circle, if any.
Round tournament_turn(const std::vector<size_t>& hosts, size_t seats, size_t turn) {
  Round round;
  if (seats < hosts.size()) round.push_back({hosts[turn], hosts.back()});
  for (size_t step = 1; step <= seats / 2; ++step) {
    round.push_back({hosts[(turn + step) % seats], hosts[(turn + seats - step) % seats]});
  }
  return round;
}

Round reversed_round(Round round) {
  for (HostPair& pair : round) std::swap(pair.from, pair.to);
  return round;
}

Round with_reverses(Round round) {
  const Round back = reversed_round(round);
  round.insert(round.end(), back.begin(), back.end());
  std::ranges::sort(round);
  round.erase(std::unique(round.begin(), round.end()), round.end());
  return round;
}

std::vector<Round> mesh_rounds(const std::vector<size_t>& hosts, bool both_ways, size_t sample) {
  const size_t seats = (hosts.size() - 1) | 1;
  const size_t turns = sample == 0 ? seats : std::min(sample, seats);
  std::vector<Round> rounds;
  for (size_t i = 0; i < turns; ++i) {
    // A sample is spread over the circle, so that a host's peers are not all in one rack.
    // The peer moves two seats with each turn, so the turn is halved, modulo the circle.
    const size_t spot = i * seats / turns;
    const Round round = tournament_turn(hosts, seats, spot * ((seats + 1) / 2) % seats);
    rounds.push_back(both_ways ? with_reverses(round) : round);
    if (!both_ways) rounds.push_back(reversed_round(round));
  }
  return rounds;
}

}  // namespace

Round all_at_once(const std::vector<Round>& rounds) {
  Round all;
  for (const Round& round : rounds) all.insert(all.end(), round.begin(), round.end());
  std::ranges::sort(all);
  return all;
}

std::vector<Round> schedule_rounds(std::string_view pattern, const std::vector<size_t>& hosts,
                                   bool both_ways, size_t sample) {
  if (hosts.size() < 2) return {};
  if (pattern == "mesh") return mesh_rounds(hosts, both_ways, sample);
  if (pattern == "all-to-all") return {all_at_once(mesh_rounds(hosts, true, sample))};
  const size_t half = hosts.size() / 2;
  Round round;
  for (size_t i = 0; i < hosts.size(); ++i) {
    if (pattern == "ring") round.push_back({hosts[i], hosts[(i + 1) % hosts.size()]});
    if (pattern == "incast" && i > 0) round.push_back({hosts[i], hosts[0]});
    if (pattern == "fanout" && i > 0) round.push_back({hosts[0], hosts[i]});
    if (pattern == "bisect" && i < half) round.push_back({hosts[i], hosts[i + half]});
  }
  return {both_ways ? with_reverses(round) : round};
}

}  // namespace lockstep
