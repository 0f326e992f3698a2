#include "controller/storage/readers.h"
#include <fmt/format.h>
#include <algorithm>

namespace lockstep {

std::vector<size_t> cross_machine_writers(const std::vector<std::string>& machines) {
  std::map<std::string, std::vector<size_t>> by_machine;
  for (size_t worker = 0; worker < machines.size(); ++worker) {
    by_machine[machines[worker]].push_back(worker);
  }
  // With each machine's workers side by side in a ring, a turn by the largest machine's count
  // takes every file off its machine, unless that machine has more than half of them.
  std::vector<size_t> ring;
  size_t turn = 0;
  for (const auto& [machine, workers] : by_machine) {
    ring.insert(ring.end(), workers.begin(), workers.end());
    turn = std::max(turn, workers.size());
  }
  std::vector<size_t> writers(ring.size());
  for (size_t place = 0; place < ring.size(); ++place) {
    writers[ring[place]] = ring[(place + turn) % ring.size()];
  }
  return writers;
}

std::vector<size_t> choose_writers(const Session& session, const TargetSurvey& survey,
                                   const std::vector<Share>& shares, bool is_cold_read) {
  std::vector<size_t> writers(shares.size());
  const std::vector<size_t> live = session.live_hosts();
  std::map<std::pair<size_t, uint64_t>, std::vector<size_t>> alike;
  for (size_t place = 0; place < shares.size(); ++place) {
    writers[place] = place;
    const auto& [host, kind] = shares[place];
    if (is_cold_read && survey.groups.contains(host) && std::ranges::binary_search(live, host))
      alike[{survey.groups.at(host), kind}].push_back(place);
  }
  for (const auto& [group, places] : alike) {
    std::vector<std::string> machines;
    for (const size_t place : places)
      machines.push_back(session.welcome(shares[place].host).machine_id());
    const std::vector<size_t> chosen = cross_machine_writers(machines);
    for (size_t i = 0; i < places.size(); ++i) writers[places[i]] = places[chosen[i]];
  }
  return writers;
}

void describe_readers(pb::Measurement& figure, const Session& session,
                      const std::vector<Share>& shares, const std::vector<size_t>& writers) {
  const auto machine_of = [&](size_t place) {
    return session.welcome(shares[place].host).machine_id();
  };
  size_t moved = 0;
  for (size_t place = 0; place < writers.size(); ++place) {
    if (writers[place] != place && machine_of(writers[place]) != machine_of(place)) ++moved;
  }
  if (moved == 0) return;
  (*figure.mutable_method())["readers"] =
      fmt::format("{}on another machine than the writer", moved == shares.size() ? "" : "partly ");
  if (moved == shares.size()) return;
  figure.add_notes(fmt::format(
      "{} of the files were read on another machine; the rest had no reader there, and were "
      "evicted from their own machine's cache",
      format_share(static_cast<double>(moved) / static_cast<double>(shares.size()))));
}

}  // namespace lockstep
