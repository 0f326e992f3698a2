#include "controller/session/execute.h"

#include <array>
#include <ctime>

#include "common/random.h"
#include "common/version.h"
#include "controller/session/interrupt.h"

namespace lockstep {
namespace {

std::string utc_timestamp() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", ::gmtime_r(&now, &parts));
  return text.data();
}

void open_result(pb::Result& result, const std::vector<HostSpec>& hosts) {
  result.set_format(1);
  result.set_status("running");
  result.set_version(release_version());
  result.set_run_id(random_hex(12));
  result.set_started(utc_timestamp());
  for (const HostSpec& host : hosts) {
    pb::HostInfo& info = *result.add_hosts();
    info.set_name(printable(host.name));
    for (const auto& [key, label] : host.labels) {
      (*info.mutable_labels())[printable(key)] = printable(label);
    }
  }
}

// Returns whether every step ran.
bool run_steps(const Plan& plan, Session& session) {
  try {
    session.greet();
    for (const Step& step : plan) {
      if (step.preflight) step.preflight(session);
    }
    for (size_t index = 0; index < plan.size(); ++index) {
      session.enter_step(index, plan.size());
      plan[index].run(session);
    }
    return true;
  } catch (const RunAborted&) {
    return false;
  } catch (const Error& error) {
    session.report_error(error);
  } catch (const std::exception& error) {
    session.report_error(failure(error.what()));
  }
  return false;
}

ExitStatus run_on_fleet(const Plan& plan, const FleetSpec& fleet_spec, Patience patience,
                        const Watchers& watchers, pb::Result& result) {
  Fleet fleet(fleet_spec, interrupted);
  Session session(fleet, patience, result, watchers);
  const bool whole = run_steps(plan, session);
  const bool cut_short = !whole && interrupted();
  session.end();
  return cut_short ? ExitStatus::kInterrupted : session.status();
}

}  // namespace

ExitStatus execute(const Plan& plan, const FleetSpec& fleet_spec, Patience patience,
                   const Watchers& watchers, pb::Result& result) {
  catch_interrupts();
  const Instant began = monotonic_now();
  open_result(result, fleet_spec.hosts);
  watchers.on_result(result);
  ExitStatus status = ExitStatus::kDone;
  try {
    status = run_on_fleet(plan, fleet_spec, patience, watchers, result);
  } catch (const Error& error) {
    status = interrupted() ? ExitStatus::kInterrupted : error.status();
    pb::RunError& entry = *result.add_errors();
    entry.set_host(printable(error.host()));
    entry.set_message(printable(error.what()));
  }
  result.set_status(status == ExitStatus::kDone ? "ok" : "failed");
  if (status == ExitStatus::kInterrupted) result.set_status("interrupted");
  result.set_elapsed_s(to_seconds(monotonic_now() - began));
  return status;
}

}  // namespace lockstep
