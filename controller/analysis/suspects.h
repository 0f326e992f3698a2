#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/text.h"
#include "controller/analysis/peers.h"

namespace lockstep {

// Hosts, or pairs of hosts, that stand out from their peers. One measurement blames nobody: a
// suspect is retested, and is then confirmed or cleared.
template <typename Subject>
class Suspects {
 public:
  // Whether a subject that the yardstick finds slow beside the reference has no excuse for it.
  using HasNoExcuse = std::function<bool(Subject, double reference)>;

  // There must be some values.
  Suspects(std::map<Subject, double> values, Yardstick yardstick,
           const HasNoExcuse& has_no_excuse = {})
      : values_(std::move(values)), yardstick_(yardstick) {
    std::vector<double> figures;
    for (const auto& [subject, value] : values_) figures.push_back(value);
    reference_ = yardstick_.reference(figures);
    for (const auto& [subject, value] : values_) {
      const bool slow = yardstick_.is_slow(value, reference_) &&
                        (!has_no_excuse || has_no_excuse(subject, reference_));
      (slow ? all_ : sound_).insert(subject);
    }
  }

  double reference() const { return reference_; }
  // 0.5 for a subject that was half as fast as the reference.
  double speed_of(Subject subject) const {
    return yardstick_.relative_speed(values_.at(subject), reference_);
  }

  const std::set<Subject>& all() const { return all_; }
  const std::set<Subject>& sound() const { return sound_; }
  const std::set<Subject>& confirmed() const { return confirmed_; }
  const std::set<Subject>& cleared() const { return cleared_; }
  // The slowest first.
  std::vector<Subject> untested() const {
    std::vector<Subject> rest;
    std::ranges::copy_if(all_, std::back_inserter(rest), [this](Subject subject) {
      return !confirmed_.contains(subject) && !cleared_.contains(subject);
    });
    std::ranges::stable_sort(rest, {}, [this](Subject subject) { return speed_of(subject); });
    return rest;
  }

  void confirm(Subject subject) {
    cleared_.erase(subject);
    confirmed_.insert(subject);
  }
  void clear(Subject subject) { cleared_.insert(subject); }

  // Names the suspects that no finding does.
  void add_notes(pb::Measurement& result,
                 const std::function<std::string(Subject)>& name_of) const {
    const auto note = [&](const std::string& opening, const auto& subjects) {
      std::vector<std::string> names;
      std::ranges::transform(subjects, std::back_inserter(names), name_of);
      if (!names.empty()) result.add_notes(opening + name_some(names));
    };
    note("Slow at first, but not when retested: ", cleared_);
    note("Slow too, but not retested: ", untested());
  }

 private:
  std::map<Subject, double> values_;
  Yardstick yardstick_;
  double reference_ = 0;
  std::set<Subject> all_;
  std::set<Subject> sound_;
  std::set<Subject> confirmed_;
  std::set<Subject> cleared_;
};

}  // namespace lockstep
