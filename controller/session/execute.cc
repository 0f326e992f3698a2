#include "controller/session/execute.h"

#include <algorithm>
#include "controller/session/fleet_wire.h"
#include "controller/session/run_together.h"
#include "controller/session/session.h"

namespace lockstep {
namespace {

void check_all_steps(const Agenda& agenda, Driver& driver) {
  for (const Batch& batch : agenda) {
    // Each of these comes again, beside the others.
    if (batch.concurrency == Concurrency::kAlone) continue;
    for (const Part& part : batch.parts) {
      Session session(driver, part, batch.concurrency);
      for (const Step& step : part.steps) {
        if (step.preflight) step.preflight(session);
      }
    }
  }
}

void run_all_steps(const Agenda& agenda, Driver& driver) {
  const size_t steps = outline_of(agenda).size();
  const Watchers& watchers = driver.ledger().watchers();
  size_t entered = 0;
  for (const Batch& batch : agenda) {
    if (batch.parts.size() > 1) {
      driver.enter_step(entered++, steps);
      run_together(driver, batch);
      continue;
    }
    Session session(driver, batch.parts[0], batch.concurrency);
    for (const Step& step : batch.parts[0].steps) {
      driver.enter_step(entered++, steps);
      notify(watchers.on_step_begun, step);
      step.run(session);
      notify(watchers.on_step_done, step);
    }
  }
}

}  // namespace

bool run_agenda(const Agenda& agenda, Driver& driver) {
  try {
    driver.greet();
    check_all_steps(agenda, driver);
    run_all_steps(agenda, driver);
    return true;
  } catch (const RunAborted&) {
    return false;
  } catch (const Error& error) {
    driver.ledger().report_error(error);
  } catch (const std::exception& error) {
    driver.ledger().report_error(failure(error.what()));
  }
  return false;
}

ExitStatus execute(const Agenda& agenda, const FleetSpec& fleet_spec, Timing timing,
                   const Watchers& watchers, const std::function<bool()>& stop_wanted,
                   pb::Result& result) {
  const Instant began = monotonic_now();
  Ledger ledger(result, fleet_spec.hosts, watchers);
  bool cut_short = false;
  try {
    Fleet fleet(fleet_spec, stop_wanted);
    FleetWire wire(fleet.links(), timing.patience.silence, stop_wanted);
    Driver driver(wire, fleet.hosts(), timing, ledger);
    cut_short = !run_agenda(agenda, driver) && stop_wanted();
    driver.end();
  } catch (const Error& error) {
    cut_short = stop_wanted();
    ledger.report_error(error);
  }
  return ledger.close(cut_short, monotonic_now() - began);
}

}  // namespace lockstep
