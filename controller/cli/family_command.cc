#include "controller/cli/family_command.h"

#include "controller/run/fleet_options.h"
#include "controller/run/run_plan.h"

namespace lockstep {

Command family_command(const Family& family) {
  std::string arguments = family.most_targets > 1 ? "TARGET..." : "TARGET";
  if (family.least_targets == 0) arguments = family.most_targets == 0 ? "" : "[" + arguments + "]";
  return {.name = family.name,
          .summary = family.summary,
          .arguments = arguments,
          .least_arguments = family.least_targets,
          .most_arguments = family.most_targets,
          .options = family.options + run_options(),
          .examples = family.examples,
          .run = [&family](const Settings& settings) {
            FleetSpec fleet = read_fleet_spec(settings, family.default_local_agents);
            const Plan plan = plan_family(family, settings, fleet);
            if (family.summarise == nullptr) return run_plan(plan, fleet, settings);
            return run_plan(plan, fleet, settings, [&](pb::Result& result, ExitStatus& /*status*/) {
              return family.summarise(result);
            });
          }};
}

}  // namespace lockstep
