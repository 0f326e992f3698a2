#include "controller/cli/plan_command.h"

#include "controller/frontends/plan_file/plan_file.h"
#include "controller/report/summary.h"
#include "controller/report/verdicts.h"
#include "controller/run/outputs.h"
#include "controller/run/run_plan.h"

namespace lockstep {
namespace {

ExitStatus run_plan_file(const Settings& flags) {
  const PlanFile file = read_plan_file(flags, run_options());
  Outputs(file.settings).refuse_to_replace(flags.arguments[0]);
  return run_plan(file.plan, file.fleet, file.settings,
                  [&](pb::Result& result, ExitStatus& status) {
                    for (const Check& check : file.checks) {
                      const pb::Verdict verdict = judge(check, result);
                      if (!verdict.passed() && status == ExitStatus::kDone) {
                        status = ExitStatus::kCheckFailed;
                      }
                      *result.add_checks() = verdict;
                    }
                    return render_summary(result) + render_verdicts(result);
                  });
}

}  // namespace

Command plan_command() {
  return {.name = "run",
          .summary = "Run a plan file, TOML or JSON, and judge its checks",
          .arguments = "PLAN [TARGET...]",
          .least_arguments = 1,
          .most_arguments = SIZE_MAX,
          .options = run_options(),
          .examples =
              {"lockstep run accept-filer.toml /mnt/filer --hostfile clients --key controller.pem",
               "lockstep run plan.toml --dry-run"},
          .run = run_plan_file};
}

}  // namespace lockstep
