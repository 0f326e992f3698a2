#include "controller/storage/run_trial.h"
#include "controller/storage/storage_options.h"

namespace lockstep {
namespace {

// A remount empties the client's cache, so it comes after warming the server and before warming
// the client. The jobs themselves evict what is left on the client.
void ready_caches(FileSet& set, const Trial& trial) {
  const Settings& settings = set.settings();
  const std::string cache = settings.text("cache");
  if (cache == "server") set.warm(trial);
  if (settings.flag("remount")) remount(set.session(), set.survey(), set.places_to_remount());
  if (cache == "warm") set.warm(trial);
  // A search for the cache's edge needs the cache at work.
  if (cache == "cold" && !settings.flag("beyond-cache"))
    evict_on_server(set.session(), settings, set.files_on_server(trial));
}

}  // namespace

Figures run_trial(FileSet& set, const Trial& trial) {
  set.prepare(trial);
  if (trial.role != Role::kUnmeasured) ready_caches(set, trial);
  Group group = set.group_for(trial);
  const bool is_measured = trial.role == Role::kMeasured;
  std::optional<SteadyRule> rule = is_measured ? steady_rule_of(trial.settings) : std::nullopt;
  if (rule) {
    group.stop_rule = [own = *rule](const pb::Series& series) {
      const auto verdict = own.latest(series);
      return verdict && verdict->holds;
    };
  }
  GroupRecord record = set.perform(trial, group);
  if (trial.role == Role::kUnmeasured || group.jobs.empty()) return {};
  // A set takes the rule off a phase that must do all of its work.
  if (!group.stop_rule) rule.reset();

  FileWork work = set.work(trial, record);
  work.server_warm = group.params.text("cache") == "server";
  const Judge::LookAgain look = [&](const pb::Measurement& figure) {
    std::optional<LookPlan> plan = set.second_look(trial, figure);
    return plan ? look_again(set.session(), figure, std::move(*plan)) : SecondLook();
  };
  Judge judge(std::move(group), std::move(record), std::move(work), set.survey(), rule,
              is_measured ? look : nullptr);
  return set.figures(trial, judge);
}

}  // namespace lockstep
