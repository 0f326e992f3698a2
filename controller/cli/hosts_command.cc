#include "controller/cli/hosts_command.h"

#include "controller/report/host_tables.h"
#include "controller/run/run_plan.h"

namespace lockstep {
namespace {

// A run with no steps: the greeting brings all that is wanted.
ExitStatus show_hosts(const Settings& given) {
  Settings settings = given;
  settings.set("keep-going", "true");
  return run_plan({}, settings, {.conclude = [](pb::Result& result, ExitStatus& /*status*/) {
                    return render_inventories(result);
                  }});
}

}  // namespace

Command hosts_command() {
  return {
      .name = "hosts",
      .summary = "Which hosts answer, with their versions and inventories",
      .options = run_options(),
      .usual_options = "hosts hostfile launch push key insecure json",
      .examples = {"lockstep hosts", "lockstep hosts --hostfile nodes --key keys/controller.pem"},
      .run = show_hosts};
}

}  // namespace lockstep
