#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controller/compare/noise.h"
#include "controller/store/archive.h"

namespace lockstep {

// How two results differ. It points into both.
struct Comparison {
  enum class Verdict : uint8_t { kPass, kCannotTell, kFail };

  // Two measurements of the same thing.
  struct Pair {
    const pb::Measurement* before = nullptr;
    const pb::Measurement* after = nullptr;
    std::string label;
    // For a figure that a headline hides: the place of that headline's pair.
    std::optional<size_t> part_of;
    // As a share of the old figure. Absent where either has no figure.
    std::optional<double> change;
    std::optional<Noise> noise;
    // The finding for which it cannot pass, such as "cached".
    std::string doubt;
    Verdict verdict = Verdict::kPass;
    // Of the old figure's subject.
    std::string identity;

    // Negative where the new figure is better, and infinite where it is missing.
    double worse_by() const;
    // How much worse chance alone can make it.
    double noise_share() const;
    bool within_noise() const;
  };

  std::vector<Pair> pairs;
  // Figures that a headline hides, as measurements of their own. Pairs point into these too.
  std::vector<std::unique_ptr<pb::Measurement>> hidden;
  std::vector<std::string> only_before;
  std::vector<std::string> only_after;
  // How many of those only in the old result should be in any run like it.
  size_t missing = 0;
  std::vector<pb::Change> settings;
  std::vector<pb::Change> inventory;
  // The share by which a figure may be worse, and why the new result does not meet that.
  std::optional<double> tolerance;
  std::vector<std::string> failures;

  Verdict verdict() const;
  // The pair that stands for the whole: the worst of those with the worst verdict. Null for none.
  const Pair* worst() const;
};

// `past` holds earlier runs like the old one, which show how much each figure varies.
Comparison compare_results(const pb::Result& before, const pb::Result& after,
                           std::optional<double> tolerance, const pb::FigureHistories& past = {});
// Those, for a result that the archive holds: the last runs up to it with its labels and its
// figures.
pb::FigureHistories runs_leading_to(const pb::Result& before, Archive& archive);

}  // namespace lockstep
