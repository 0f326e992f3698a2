#include "controller/analysis/limit_search.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace lockstep {
namespace {

// Shares of the ceiling that are all tried, so that the curve has a shape, and so that one unlucky
// trial does not send the search far down.
constexpr std::array kLadder = {0.3, 0.6, 0.85};
constexpr double kCloseEnough = 1.04;
// Shares of the best short trial, for each longer run in turn.
constexpr std::array<double, LimitSearch::kMostConfirmations> kRetreats = {1, 0.92, 0.75};

}  // namespace

LimitSearch::LimitSearch(double ceiling, double lightest)
    : ceiling_(ceiling), lightest_(std::min(lightest, ceiling * kLadder[0] / 2)) {}

std::optional<LimitSearch::Trial> LimitSearch::next() const {
  if (confirmed_ || failed_confirmations_ == kMostConfirmations) return std::nullopt;
  if (const auto load = next_short_trial()) return Trial{.load = *load};
  const auto best = highest_met();
  if (!best) return std::nullopt;
  return Trial{.load = *best * kRetreats.at(failed_confirmations_), .confirms = true};
}

std::optional<double> LimitSearch::next_short_trial() const {
  if (trials_.size() < kLadder.size()) return ceiling_ * kLadder.at(trials_.size());
  if (trials_.size() == kMostTrials) return std::nullopt;
  const auto best = highest_met();
  if (!best) return trials_.contains(lightest_) ? std::nullopt : std::optional(lightest_);
  const auto above = trials_.upper_bound(*best);
  const double missed = above == trials_.end() ? ceiling_ : above->first;
  if (missed <= *best * kCloseEnough) return std::nullopt;
  return std::sqrt(*best * missed);
}

void LimitSearch::record(const Trial& trial, bool met) {
  if (!trial.confirms) {
    trials_[trial.load] = met;
  } else if (met) {
    confirmed_ = trial.load;
  } else {
    ++failed_confirmations_;
  }
}

std::optional<double> LimitSearch::highest_met() const {
  std::optional<double> highest;
  for (const auto& [load, met] : trials_) {
    if (met) highest = load;
  }
  return highest;
}

}  // namespace lockstep
