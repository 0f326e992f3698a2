#include "controller/cli/plan_command.h"

#include "controller/frontends/plan_file/plan_file.h"
#include "controller/run/run_plan.h"

namespace lockstep {
namespace {

ExitStatus run_plan_file(const Settings& flags) {
  const PlanFile file = read_plan_file(flags);
  return run_plan(file.spec, file.settings,
                  {.origins = file.origins, .inputs = {flags.arguments[0]}});
}

}  // namespace

Command plan_command() {
  return {.name = "run",
          .summary = "Run a plan file, or a result's plan again, and judge its checks",
          .arguments = "PLAN [TARGET...]",
          .least_arguments = 1,
          .most_arguments = SIZE_MAX,
          .options = run_options(),
          .examples =
              {"lockstep run accept-filer.toml /mnt/filer --hostfile clients --key controller.pem",
               "lockstep run plan.toml --dry-run", "lockstep run last"},
          .run = run_plan_file};
}

}  // namespace lockstep
