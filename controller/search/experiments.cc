#include "controller/search/experiments.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "controller/analysis/cached_share.h"
#include "controller/analysis/figure_facts.h"
#include "controller/model/option_rules.h"

namespace lockstep {
namespace {

constexpr Nanos kTrialTime = 2s;
// A set lasts a trial at the first rate, with some to spare.
constexpr double kSecondsInASet = 3;
constexpr double kLeastTrialSetBytes = 64.0 * kMiB;
constexpr double kLeastGain = 1.1;
// For a figure that is too dear to repeat, so that its noise is not known.
constexpr double kLeastUnrepeatedGain = 1.25;
constexpr double kNoisesInAGain = 3;
// A smaller gain must show twice.
constexpr double kPlainGain = 1.5;
// A smaller set that differs by more than this is another test.
constexpr double kMostUnlike = 1.35;

// A trial's sample is too small for a proof.
bool seems_cold(const pb::Measurement& trial) {
  constexpr double kMostCachedInATrial = 0.4;
  return is_proven(trial) || cached_share_of(trial).high <= kMostCachedInATrial;
}

}  // namespace

std::string flags_as_typed(const Flags& flags) {
  std::vector<std::string> words;
  for (const auto& [name, value] : flags)
    words.push_back("--" + name + (value == "true" ? "" : " " + value));
  return join(words, " ");
}

Experiments::Experiments(const Trial& asked, const pb::Measurement& figure, const Trials& trials)
    : figure_(figure),
      trials_(trials),
      best_trial_(asked.probe(name_in_family(figure.test()), "trying it as asked")),
      control_(figure) {
  best_trial_.is_compared = is_proven(figure);
  best_trial_.duration = kTrialTime;
  choose_the_set();
  least_gain_ = kLeastUnrepeatedGain;
  if (!asked.has_ballast) measure_the_noise();
  best_ = control_;
  list("as asked", control_.value());
}

void Experiments::choose_the_set() {
  Trial& trial = best_trial_;
  const double share = kSecondsInASet * figure_.ops_per_s() / std::max(figure_.ops(), 1.0);
  if (figure_.test().starts_with("meta.")) {
    const double each = kSecondsInASet * figure_.ops_per_s() / workers_of(figure_);
    trial.settings.set("files", std::to_string(std::clamp<uint64_t>(
                                    std::llround(each), 1, trial.settings.number("files"))));
    trial.duration = 0ns;
  }
  if (!figure_.has_working_set() || trial.settings.is_on("existing") || trial.duration == 0ns)
    return;
  double bytes = share * figure_.working_set();
  if (figure_.unit() == "B/s")
    bytes = std::max(kSecondsInASet * figure_.value(), kLeastTrialSetBytes);
  // A smaller set than the user's must be pushed out of a server's cache, if theirs was beyond it.
  const bool was_cold = figure_.unit() == "B/s" && is_proven(figure_) && trials_.outgrow &&
                        (trial.has_ballast || bytes < figure_.working_set());
  if (const auto cache = was_cold ? trials_.outgrow(trial) : std::nullopt) {
    trial.has_ballast = cache->is_outgrown;
    bytes = cache->is_outgrown ? std::max(bytes, kSecondsInASet * cache->bytes_per_s) : HUGE_VAL;
  }
  trial.working_set = static_cast<uint64_t>(std::max(1.0, std::min(bytes, figure_.working_set())));
}

void Experiments::measure_the_noise() {
  control_ = run(best_trial_);
  const double ratio = control_.value() / figure_.value();
  if (std::max(ratio, 1 / ratio) > kMostUnlike && best_trial_.working_set > 0 &&
      static_cast<double>(best_trial_.working_set) < figure_.working_set()) {
    best_trial_.working_set = static_cast<uint64_t>(figure_.working_set());
    control_ = run(best_trial_);
  }
  // The figure itself is the second run, if it is near.
  const bool is_near = std::abs(control_.value() / figure_.value() - 1) < kLeastGain - 1;
  const pb::Measurement again = is_near ? figure_ : run(best_trial_);
  const auto [least, most] = std::minmax({control_.value(), again.value()});
  least_gain_ = std::max(kLeastGain, 1 + (kNoisesInAGain * (most - least) / most));
  if (again.value() > control_.value()) control_ = again;
}

pb::Measurement Experiments::run(Trial trial) const {
  pb::Measurement result = run_for_headline(trials_, trial);
  // It came round to what it had just read, so a cache had a part in it.
  const bool came_round = result.bytes() > result.working_set() && result.has_working_set();
  if (!came_round || seems_cold(result) || !is_proven(figure_) || asks_for_a_cache(result))
    return result;
  trial.duration = 0ns;
  return run_for_headline(trials_, trial);
}

std::optional<Trial> Experiments::changed(const Flags& change) const {
  Trial trial = best_trial_;
  trial.purpose = "trying " + flags_as_typed(change);
  try {
    for (const auto& [name, value] : change) {
      // A size is for each worker, unless a cache decided it.
      if ((name == "threads" || name == "clients") && !trial.has_ballast &&
          !trial.settings.is_on("total-size")) {
        const uint64_t before =
            name == "threads" ? trial.settings.number(name) : trials_.inspect(trial).hosts;
        trial.working_set = trial.working_set / before * parse_count(value);
      }
      trial.settings.set(name, value);
    }
    refuse_conflicts(trial.settings);
    trials_.inspect(trial);
  } catch (const Error& refusal) {
    if (refusal.status() != ExitStatus::kBadInput) throw;
    return std::nullopt;
  }
  return trial;
}

double Experiments::try_change(const Flags& change) {
  const std::optional<Trial> trial = changed(change);
  if (!trial) return 0;
  const auto gain_of = [&](const pb::Measurement& result) {
    const bool is_sound = seems_cold(result) || !is_proven(figure_);
    return is_sound ? result.value() / std::max(best_.value(), figure_.value()) : 0;
  };
  pb::Measurement result = run(*trial);
  if (gain_of(result) >= least_gain_ && gain_of(result) < kPlainGain) {
    if (pb::Measurement again = run(*trial); gain_of(again) < gain_of(result))
      result = std::move(again);
  }
  const double gain = gain_of(result);
  list(flags_as_typed(change) + (gain == 0 && result.value() > 0 ? " (a cache had a part)" : ""),
       result.value(), gain >= least_gain_);
  if (gain < least_gain_) return 0;
  for (const auto& flag : change) {
    std::erase_if(kept_, [&](const auto& earlier) { return earlier.first == flag.first; });
    kept_.push_back(flag);
  }
  best_trial_ = *trial;
  best_ = std::move(result);
  return gain;
}

std::optional<pb::Measurement> Experiments::observe(const std::string& label, const Flags& change,
                                                    const std::function<void(Trial&)>& adjust) {
  std::optional<Trial> trial = changed(change);
  if (!trial) return std::nullopt;
  trial->purpose = "trying " + label;
  if (adjust) adjust(*trial);
  pb::Measurement result = run(*trial);
  if (result.value() == 0) return std::nullopt;
  if (result.unit() == figure_.unit()) list(label, result.value());
  return result;
}

void Experiments::list(const std::string& label, double value, bool is_kept) {
  pb::LimitTrial& trial = *listed_.add_trials();
  trial.set_change(label);
  trial.set_value(value);
  trial.set_kept(is_kept);
}

void Experiments::report(pb::Limit& limit) const {
  *limit.mutable_trials() = listed_.trials();
  if (kept_.empty()) return;
  limit.mutable_best()->set_options(flags_as_typed(kept_));
  limit.mutable_best()->set_value(best_.value());
}

}  // namespace lockstep
