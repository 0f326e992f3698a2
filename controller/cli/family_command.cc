#include "controller/cli/family_command.h"

#include "controller/run/plan_spec.h"
#include "controller/run/run_plan.h"

namespace lockstep {

Command family_command(const Family& family) {
  std::string arguments = family.target_word + (family.most_targets > 1 ? "..." : "");
  if (family.least_targets == 0) arguments = family.most_targets == 0 ? "" : "[" + arguments + "]";
  return {.name = family.name,
          .summary = family.summary,
          .arguments = arguments,
          .least_arguments = family.least_targets,
          .most_arguments = family.most_targets,
          .options = family.options + run_options(),
          .usual_options = join(usual_options_of(family), " ") + " " + kUsualRunOptions,
          .examples = family.examples,
          .run = [&family](const Settings& flags) {
            return run_plan(plan_spec_of(family, flags), flags);
          }};
}

}  // namespace lockstep
