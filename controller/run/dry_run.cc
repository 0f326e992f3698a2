#include "controller/run/dry_run.h"

#include <fmt/format.h>
#include <algorithm>
#include "controller/analysis/measure.h"
#include "controller/report/params.h"
#include "controller/report/table.h"

namespace lockstep {
namespace {

// Returns the most space that any of them takes.
double list_steps(Table& table, const Part& part, Company company) {
  double most_space = 0;
  for (const Step& step : part.steps) {
    Group group{.params = step.params};
    stamp_params(group.params, part, company);
    const pb::Measurement shown = blank_measurement(group);
    const std::string settings = describe_params(shown, fixed_params({&shown}));
    for (const PlannedTest& test : step.tests) {
      table.add({test.name, settings, step.space_bytes > 0 ? format_bytes(step.space_bytes) : ""});
    }
    most_space = std::max(most_space, step.space_bytes);
  }
  return most_space;
}

}  // namespace

std::string render_dry_run(const ExpandedPlan& plan) {
  Table table({"test", "settings", "space"}, 2);
  double most_space = 0;
  for (const Lineup& lineup : plan.agenda) {
    double space = 0;
    for (const Part& part : lineup.parts) space += list_steps(table, part, lineup.company);
    most_space = std::max(most_space, space);
  }
  const std::string space = fmt::format(", needing {} of space at most", format_bytes(most_space));
  return fmt::format("{}\n{} on {}{}. Nothing was run.\n", table.render(),
                     counted(count_phases(outline_of(plan.agenda)), "phase"),
                     counted(plan.fleet.hosts.size(), "host"), most_space > 0 ? space : "");
}

}  // namespace lockstep
