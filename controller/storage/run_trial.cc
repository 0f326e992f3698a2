#include "controller/storage/run_trial.h"
#include "controller/storage/hidden_cache.h"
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
  if (cache == "cold" && (!settings.flag("beyond-cache") || trial.role == Role::kMeasured))
    evict_on_server(set.session(), set.survey(), set.files_on_server(trial));
}

}  // namespace

Figures run_trial(FileSet& set, const Trial& trial) {
  set.prepare(trial);
  if (trial.role != Role::kUnmeasured) ready_caches(set, trial);
  CacheEvidence hidden;
  sample_before(set, trial, hidden);
  Group group = set.group_for(trial);
  const bool is_measured = trial.role == Role::kMeasured;
  std::optional<SteadyRule> rule = is_measured ? steady_rule_of(trial.settings) : std::nullopt;
  if (rule) {
    // A burst looks steady while it lasts.
    const double least_s = rule->is_users() ? 0 : kLeastShareOfWait * to_seconds(group.duration);
    group.stop_rule = [own = *rule, least_s](const pb::Series& series) {
      const auto verdict = own.latest(series);
      return verdict && verdict->holds && series.end_s() >= least_s;
    };
  }
  GroupRecord record = set.perform(trial, group);
  if (trial.role == Role::kUnmeasured || group.jobs.empty()) return {};
  // A set takes the rule off a phase that must do all of its work.
  if (!group.stop_rule) rule.reset();

  FileWork work = set.work(trial, record);
  work.server_warm = group.params.text("cache") == "server";
  work.hidden = hidden;
  sample_after(set, trial, record, work);
  Judge judge(std::move(group), std::move(record), work, set.survey(), rule);
  return set.figures(trial, judge);
}

}  // namespace lockstep
