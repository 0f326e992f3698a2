#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// How two results differ. It points into both.
struct Comparison {
  // Two measurements of the same thing.
  struct Pair {
    const pb::Measurement* before = nullptr;
    const pb::Measurement* after = nullptr;
    std::string label;
    // As a share of the old figure. Absent where either has no figure.
    std::optional<double> change;
    // The wider of the two spreads between repeats. Absent where neither run was repeated.
    std::optional<double> spread;
    bool failed = false;

    // Negative where the new figure is better.
    double worse_by() const;
    bool within_spread() const;
  };
  struct Difference {
    std::string what;
    std::string before;
    std::string after;
    // The tests or hosts that it holds for.
    std::vector<std::string> where;
  };

  std::vector<Pair> pairs;
  // Figures that a headline hides, as measurements of their own. Pairs point into these too.
  std::vector<std::unique_ptr<pb::Measurement>> hidden;
  std::vector<std::string> only_before;
  std::vector<std::string> only_after;
  std::vector<Difference> settings;
  std::vector<Difference> inventory;
  // The share by which a figure may be worse, and why the new result does not meet that.
  std::optional<double> tolerance;
  std::vector<std::string> failures;
};

Comparison compare_results(const pb::Result& before, const pb::Result& after,
                           std::optional<double> tolerance);

}  // namespace lockstep
