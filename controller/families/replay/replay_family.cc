#include "controller/families/replay/replay_family.h"

#include <filesystem>
#include <fstream>

#include "common/limits.h"
#include "controller/families/replay/replay_set.h"
#include "controller/model/common_options.h"
#include "controller/search/search.h"
#include "controller/storage/storage_options.h"
#include "controller/storage/storage_plan.h"

namespace lockstep {
namespace {

Options replay_options() {
  using Param = Option::Param;
  Options shared = storage_options(false);
  const std::vector<std::string> settled_by_trace = split_words(
      "beyond-cache why latency-limit duration until-steady settled settled-for settled-after rate "
      "total-rate arrivals warmup no-stonewall no-flush");
  for (Option& option : shared) {
    if (std::ranges::count(settled_by_trace, option.name) > 0)
      option.refusal = "the trace says what a replay does, and for how long";
  }
  return grouped(
             "Work",
             {Option::text("trace", "TRACE", "From 'lockstep record', strace or fio",
                           Option::Reach::kInputFile),
              Option::choice(
                  "pace",
                  "Keep the time between calls, keep each call's moment, or wait for nothing",
                  {"think", "recorded", "flat-out"})
                  .by_default("think")
                  .as_param(Param::kAlways),
              clients_option(),
              Option::count("threads", "Copies of the job on each agent", kMaxThreads)
                  .by_default("1")
                  .swept(),
              Option::words("under", "DIR", "In strace's output, take only the files beneath this"),
              Option::flag("direct", "Open every file for direct I/O, which an iolog cannot say")
                  .as_param(Param::kUnlessDefault)}) +
         copies_options() + shared;
}

std::shared_ptr<const Script> script_of(const Settings& settings) {
  const std::string path = settings.text("trace");
  if (path.empty()) throw bad_input(R"(this replay has no trace; add trace = "FILE")");
  std::error_code absent;
  if (std::filesystem::exists(path, absent) && !std::filesystem::is_regular_file(path, absent))
    throw bad_input(path + " is not a regular file; give the trace first, and then the TARGET");
  std::ifstream input(path);
  if (!input) throw os_error("open", path).as_bad_input();
  const std::string pace = settings.text("pace");
  return compile_trace(input, path,
                       {.pace = pace == "think"      ? Pace::kThink
                                : pace == "recorded" ? Pace::kRecorded
                                                     : Pace::kFlatOut,
                        .under = settings.text("under"),
                        .direct = settings.flag("direct")});
}

Plan plan_replay(const Settings& settings, const std::vector<HostSpec>& hosts) {
  const auto make = [script = script_of(settings)](Setup setup) {
    return std::make_unique<ReplaySet>(std::move(setup), script);
  };
  Plan plan = storage_plan(make, settings, settings.arguments, hosts);
  for (Step& step : plan) step.tests.push_back({"replay.operations", Unit::kOpsPerSecond});
  return plan;
}

}  // namespace

Family replay_family() {
  return {
      .name = "replay",
      .summary = "Run a recorded program's file operations, in as many copies as you like",
      .examples = {"lockstep replay job.trace /mnt/new",
                   "lockstep replay job.trace /mnt/new --hostfile nodes --launch ssh --threads 8",
                   "lockstep replay job.trace /mnt/new --within 2x"},
      .options = replay_options(),
      .usual_options = "pace threads within cache repeat",
      .least_targets = 1,
      .most_targets = 64,
      .make_plan = plan_replay,
      .first_argument = "trace"};
}

}  // namespace lockstep
