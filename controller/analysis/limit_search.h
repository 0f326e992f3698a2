#pragma once

#include <cstddef>
#include <map>
#include <optional>

namespace lockstep {

// Chooses the loads to offer in a search for the highest that meets a limit. It does no I/O.
class LimitSearch {
 public:
  static constexpr size_t kMostTrials = 7;
  static constexpr size_t kMostConfirmations = 3;

  // `ceiling` is the rate with no pace at all, and `lightest` the least load worth a trial.
  LimitSearch(double ceiling, double lightest);

  struct Trial {
    double load = 0;
    // It is a longer run, whose success ends the search.
    bool confirms = false;
  };
  // Nothing once a load is confirmed, or none can be.
  std::optional<Trial> next() const;
  void record(const Trial& trial, bool met);

  std::optional<double> confirmed() const { return confirmed_; }

 private:
  std::optional<double> next_short_trial() const;
  std::optional<double> highest_met() const;

  double ceiling_;
  double lightest_;
  // By load, whether it met the limit.
  std::map<double, bool> trials_;
  size_t failed_confirmations_ = 0;
  std::optional<double> confirmed_;
};

}  // namespace lockstep
