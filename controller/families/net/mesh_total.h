#pragma once

#include <map>

#include "common/histogram.h"
#include "controller/families/net/pair_figures.h"

namespace lockstep {

// Makes one measurement of a mesh's rounds. Its value is the median pair.
class MeshTotal {
 public:
  void add(const RoundResult& round);
  pb::Measurement finish(const Group& phase, const PairFigures& pairs) const;

 private:
  struct HostTotal {
    std::string name;
    Histogram latency;
    std::map<std::string, double> counters;
  };

  std::map<size_t, HostTotal> hosts_;
  // Sums, extremes, methods and findings of the rounds.
  pb::Measurement rounds_;
  // Each pair's part of its round's other two rates.
  std::vector<double> overall_rates_;
  std::vector<double> summed_rates_;
  // Each round's limit, by the rate of its mean pair.
  std::multimap<double, pb::Limit> limits_;
};

}  // namespace lockstep
