#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "controller/search/search.h"

namespace lockstep {
namespace {

// Copies that differ by less are not told apart.
constexpr double kCloseInCopies = 1.1;

// A time, or a multiple of one copy's.
struct TimeLimit {
  double multiple = 0;
  double ns = 0;
};

TimeLimit parse_time_limit(const Settings& settings) {
  const std::string text = lower_case(trim(settings.text("within")));
  TimeLimit limit;
  // A bare number could be either.
  if (text.ends_with('x') && absl::SimpleAtod(text.substr(0, text.size() - 1), &limit.multiple) &&
      limit.multiple > 1 && limit.multiple < 1e6)
    return limit;
  if (text.ends_with('s') || text.ends_with('m') || text.ends_with('h'))
    return {.ns = static_cast<double>(parse_duration(text).count())};
  throw bad_input(
      fmt::format("--within {} is no time, and no multiple above 1; write it as in 90s or 2x",
                  printable(text.substr(0, 60))));
}

// Loads are counted in steps: one more host at a time, and then one more copy on every host.
class CopySearch {
 public:
  CopySearch(const Trial& asked, const Trials& trials, Figures& results)
      : asked_(asked), trials_(trials), results_(results), hosts_(trials.inspect(asked).hosts) {}

  void find() {
    const TimeLimit limit = parse_time_limit(asked_.settings);
    const std::optional<double> alone_ns = run_at(1, Role::kProbe);
    if (!alone_ns) return;
    limit_ns_ = limit.multiple > 0 ? limit.multiple * *alone_ns : limit.ns;
    if (*alone_ns > limit_ns_)
      throw bad_input(fmt::format("even one copy takes {}; raise --within", format_ns(*alone_ns)));
    uint64_t met = 1;
    for (std::optional<uint64_t> step; (step = next_after(met));) {
      const std::optional<double> time_ns = run_at(*step, Role::kProbe);
      if (!time_ns) return;
      (*time_ns <= limit_ns_ ? met : missed_) = *step;
    }
    // The figure that stands must itself meet the limit.
    for (std::optional<double> time_ns; (time_ns = run_at(met, Role::kMeasured));) {
      if (*time_ns <= limit_ns_ || met == 1) return state_answer(met, *alone_ns);
      missed_ = met;
      met = std::min(met - 1, step_for(static_cast<uint64_t>(static_cast<double>(copies_at(met)) /
                                                             kCloseInCopies)));
    }
  }

 private:
  uint64_t copies_at(uint64_t step) const {
    return step <= hosts_ ? step : hosts_ * (step - hosts_ + 1);
  }
  uint64_t step_for(uint64_t copies) const {
    return std::max<uint64_t>(copies <= hosts_ ? copies : hosts_ - 1 + (copies / hosts_), 1);
  }

  Trial at(uint64_t step, Trial trial) const {
    trial.settings.set("clients", std::to_string(std::min(step, hosts_)));
    trial.settings.set("threads", std::to_string(std::max<uint64_t>(copies_at(step) / hosts_, 1)));
    return trial;
  }

  std::optional<uint64_t> next_after(uint64_t met) {
    while (true) {
      const uint64_t above = std::min(missed_, unfit_);
      const uint64_t step = above == UINT64_MAX
                                ? std::min(std::max(met + 1, step_for(2 * copies_at(met))),
                                           step_for(hosts_ * kMaxThreads))
                                : (met + above) / 2;
      if (step == met ||
          (above != UINT64_MAX && static_cast<double>(copies_at(above)) <=
                                      kCloseInCopies * static_cast<double>(copies_at(met))))
        return std::nullopt;
      try {
        trials_.inspect(at(step, asked_));
        return step;
      } catch (const Error& error) {
        if (error.status() != ExitStatus::kBadInput) throw;
        unfit_ = step;
      }
    }
  }

  // Nothing if a host was lost.
  std::optional<double> run_at(uint64_t step, Role role) {
    const std::string purpose = fmt::format("trying {} of the job", copies_at(step));
    results_ = trials_.run(
        at(step, role == Role::kMeasured ? asked_ : asked_.probe(asked_.test(), purpose)));
    if (!results_.at(0).has_value()) return std::nullopt;
    return times_[static_cast<double>(copies_at(step))] = results_[0].value();
  }

  void state_answer(uint64_t met, double alone_ns) const {
    pb::Measurement& found = results_[0];
    const uint64_t copies = copies_at(met);
    found.add_marks("within-limit");
    *found.mutable_curve() = make_curve({"copies", "", "time", "ns"}, times_);
    found.mutable_evidence()->insert({{"copies", static_cast<double>(copies)},
                                      {"time_limit_ns", limit_ns_},
                                      {"alone_ns", alone_ns}});
    const std::string beyond =
        missed_ < unfit_
            ? fmt::format("{} take {}", copies_at(missed_),
                          format_ns(times_.at(static_cast<double>(copies_at(missed_)))))
        : unfit_ != UINT64_MAX ? "there is no space for more"
                               : "more would need more hosts";
    trials_.note(fmt::format(
        "{} {} of the job can run at once within {}. One alone takes {}, and {}.", copies,
        copies == 1 ? "copy" : "copies", format_ns(limit_ns_), format_ns(alone_ns), beyond));
  }

  const Trial& asked_;
  const Trials& trials_;
  Figures& results_;
  const uint64_t hosts_;
  double limit_ns_ = 0;
  // The lightest steps that took too long, and that had no room.
  uint64_t missed_ = UINT64_MAX;
  uint64_t unfit_ = UINT64_MAX;
  std::map<double, double> times_;
};

}  // namespace

Options copies_options() {
  return {Option::words("within", "LIMIT",
                        "Find how many copies end within this: 90s, or 2x one copy's time")
              .in("Searches")
              .as_param()
              .not_with("threads saturate", "both set how many copies run")};
}

Search copies_search() {
  return {.scope = Search::Scope::kOneTest,
          .applies = [](const Trial& asked) { return asked.settings.is_on("within"); },
          .steer = [](const Trial& asked, const Trials& trials,
                      Figures& results) { CopySearch(asked, trials, results).find(); },
          .foresee =
              [](Trial& checked, const Trials&, Step& step) {
                parse_time_limit(checked.settings);
                step.searches_for_space = true;
              }};
}

}  // namespace lockstep
