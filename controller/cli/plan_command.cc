#include "controller/cli/plan_command.h"

#include "common/console.h"
#include "controller/frontends/plan_file/plan_file.h"
#include "controller/frontends/profile/profile.h"
#include "controller/run/plan_spec.h"
#include "controller/run/run_plan.h"
#include "controller/search/search.h"
#include "controller/storage/observers.h"

namespace lockstep {
namespace {

// Each goes to every test that has it.
Options options_for_tests() { return observer_options() + outgrowing_options(); }

ExitStatus run_plan_file(const Settings& flags) {
  PlanFile file = read_plan_file(run_flags_of(flags));
  give_to_tests(options_for_tests(), flags, file.spec);
  return run_plan(file.spec, file.settings,
                  {.origins = file.origins, .inputs = {flags.arguments[0]}});
}

ExitStatus run_profile(const Settings& flags) {
  if (flags.arguments.empty()) {
    print_out(list_profiles());
    return ExitStatus::kDone;
  }
  PlanFile file = read_profile(flags);
  give_to_tests(options_for_tests(), flags, file.spec);
  return run_plan(file.spec, file.settings);
}

}  // namespace

Command profile_command() {
  return {
      .name = "profile",
      .summary = "List the plans that answer a buyer's question, or run one",
      .arguments = "[NAME [TARGET]]",
      .most_arguments = 2,
      .options = profile_options() + options_for_tests() + run_options(),
      .usual_options = std::string("quick only size threads duration observe ") + kUsualRunOptions,
      .examples = {"lockstep profile", "lockstep profile training /mnt/data --quick",
                   "lockstep profile checkpoint /mnt/nfs --size 912g --hostfile nodes --launch ssh",
                   "lockstep profile io500 /mnt/data --save-plan io500.toml --dry-run"},
      .run = run_profile};
}

Command plan_command() {
  return {.name = "run",
          .summary = "Run a plan file, or a result's plan again, and judge its checks",
          .arguments = "PLAN [TARGET...]",
          .least_arguments = 1,
          .most_arguments = SIZE_MAX,
          .options = run_options() + options_for_tests(),
          .usual_options = std::string("key observe json junit server ") + kUsualRunOptions,
          .examples =
              {"lockstep run accept-filer.toml /mnt/filer --hostfile clients --key controller.pem",
               "lockstep run plan.toml --dry-run", "lockstep run last"},
          .run = run_plan_file};
}

}  // namespace lockstep
