#include "controller/storage/cross_machine.h"

#include <algorithm>
#include <map>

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

}  // namespace lockstep
