#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/search/search.h"

namespace lockstep {

// Options and their values. A flag has "true".
using Flags = std::vector<std::pair<std::string, std::string>>;

// "--direct --depth 32".
std::string flags_as_typed(const Flags& flags);

// Short trials of one figure's test, each with one thing changed. A change that helps by more than
// the noise is kept for the trials that follow.
class Experiments {
 public:
  // It runs the test as it was asked for, unless the figure can stand for that.
  Experiments(const Trial& asked, const pb::Measurement& figure, const Trials& trials);

  // Returns the gain as a ratio, or 0 if the change was not kept, or cannot be made.
  double try_change(const Flags& change);
  // On top of what was kept. It is listed under that label, and never kept.
  std::optional<pb::Measurement> observe(const std::string& label, const Flags& change,
                                         const std::function<void(Trial&)>& adjust = {});
  void list(const std::string& label, double value, bool is_kept = false);

  const Settings& settings() const { return best_trial_.settings; }
  // As it was asked for, and with all that was kept.
  const pb::Measurement& control() const { return control_; }
  const pb::Measurement& best() const { return best_; }
  // Gives the figure's limit its trials, and the best options if any helped.
  void report(pb::Limit& limit) const;

 private:
  void choose_the_set();
  void measure_the_noise();
  std::optional<Trial> changed(const Flags& change) const;
  pb::Measurement run(Trial trial) const;

  const pb::Measurement figure_;
  const Trials& trials_;
  Trial best_trial_;
  pb::Measurement control_;
  pb::Measurement best_;
  double least_gain_ = 0;
  Flags kept_;
  pb::Limit listed_;
};

}  // namespace lockstep
