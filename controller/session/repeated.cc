#include "controller/session/repeated.h"

#include "controller/analysis/repeats.h"

namespace lockstep {

void publish_repeated(Session& session, const Settings& point,
                      const std::function<void(const Emit&)>& measure_once) {
  std::vector<size_t> places;
  std::vector<std::vector<pb::Measurement>> runs;
  for (uint64_t round = 0; round < point.number("repeat"); ++round) {
    size_t test = 0;
    measure_once([&](pb::Measurement measurement) {
      if (test == places.size()) {
        places.push_back(session.publish(measurement));
        runs.push_back({std::move(measurement)});
      } else {
        runs[test].push_back(std::move(measurement));
        session.revise(places[test], combine_repeats(runs[test]));
      }
      ++test;
    });
  }
}

}  // namespace lockstep
