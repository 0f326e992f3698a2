#include "controller/cli/clean.h"
#include "controller/cli/command.h"
#include "controller/cli/explain.h"
#include "controller/cli/family_command.h"
#include "controller/cli/fio_command.h"
#include "controller/cli/history_commands.h"
#include "controller/cli/hosts_command.h"
#include "controller/cli/iozone_command.h"
#include "controller/cli/keygen.h"
#include "controller/cli/plan_command.h"
#include "controller/cli/record_command.h"
#include "controller/cli/result_commands.h"
#include "controller/cli/service_commands.h"
#include "controller/families/table.h"

namespace lockstep {

const std::vector<Command>& commands() {
  static const std::vector<Command> kCommands = [] {
    std::vector<Command> all;
    for (const Family& family : families()) {
      if (family.has_command) all.push_back(family_command(family));
    }
    all.push_back(record_command());
    all.push_back(profile_command());
    all.push_back(hosts_command());
    all.push_back(iozone_command());
    all.push_back(fio_command());
    all.push_back(clean_command());
    all.insert(all.end(), {plan_command(), report_command(), compare_command(), runs_command()});
    all.insert(all.end(),
               {explain_command(), trend_command(), baseline_command(), prune_command()});
    for (Command& command : service_commands()) all.push_back(std::move(command));
    all.push_back(keygen_command());
    return all;
  }();
  return kCommands;
}

}  // namespace lockstep
