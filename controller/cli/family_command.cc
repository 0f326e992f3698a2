#include "controller/cli/family_command.h"

#include "controller/run/plan_spec.h"
#include "controller/run/run_plan.h"

namespace lockstep {

Command family_command(const Family& family) {
  std::string arguments = family.target_word + (family.most_targets > 1 ? "..." : "");
  if (family.least_targets == 0) arguments = family.most_targets == 0 ? "" : "[" + arguments + "]";
  const size_t leading = family.first_argument.empty() ? 0 : 1;
  Options options = family.options + run_options();
  if (leading > 0) {
    Option& first = *std::ranges::find(options, family.first_argument, &Option::name);
    arguments.insert(0, first.placeholder + " ");
    first.refusal = "the command's first argument gives that";
  }
  return {.name = family.name,
          .summary = family.summary,
          .arguments = arguments,
          .least_arguments = family.least_targets + leading,
          .most_arguments = family.most_targets + leading,
          .options = options,
          .usual_options = join(usual_options_of(family), " ") + " " + kUsualRunOptions,
          .examples = family.examples,
          .run = [&family](const Settings& flags) {
            pb::PlanSpec spec = plan_spec_of(family, flags);
            if (family.first_argument.empty()) return run_plan(spec, flags);
            pb::TestSpec& test = *spec.mutable_tests(0);
            (*test.mutable_options())[family.first_argument] = test.targets(0);
            test.mutable_targets()->DeleteSubrange(0, 1);
            return run_plan(spec, flags, {.inputs = {flags.arguments[0]}});
          }};
}

}  // namespace lockstep
