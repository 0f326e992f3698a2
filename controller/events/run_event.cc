#include "controller/events/run_event.h"

#include <fmt/format.h>
#include <algorithm>
#include <set>

#include "common/text.h"
#include "common/wall_time.h"
#include "controller/model/run_status.h"
#include "controller/store/digest.h"

namespace lockstep {

pb::Event make_event(const std::string& kind, const std::string& text, const std::string& run_id,
                     const std::vector<std::string>& hosts) {
  pb::Event event;
  event.set_time(utc_text());
  event.set_event(kind);
  event.set_text(printable(text));
  event.set_run_id(run_id);
  for (const std::string& host : hosts) event.add_hosts(printable(host));
  return event;
}

std::string event_line(const pb::Event& event) {
  return printable(fmt::format("{:.8} UTC  {}", event.time().substr(event.time().find('T') + 1),
                               event.text())) +
         "\n";
}

std::optional<pb::Event> event_of_run(const pb::Result& result, const std::string& schedule) {
  const pb::RunSummary run = summarise_run(result);
  const std::string what =
      run.title().empty() ? name_some({run.targets().begin(), run.targets().end()}) : run.title();
  const std::string which = fmt::format("The run {}{}{}", run.id(),
                                        schedule.empty() ? "" : " of the schedule " + schedule,
                                        what.empty() ? "" : " (" + what + ")");
  if (has_status(run, RunStatus::kInterrupted)) return std::nullopt;
  if (!has_status(run, RunStatus::kOk)) {
    pb::Event event =
        make_event("run-failed", fmt::format("{} failed: {}.", which, run.error()), run.id());
    std::set<std::string> named = {""};
    for (const pb::RunError& error : result.errors()) {
      if (named.insert(error.host()).second) event.add_hosts(error.host());
    }
    return event;
  }
  if (run.verdict().empty() || run.verdict() == "pass") return std::nullopt;
  const auto first = std::ranges::find(result.checks(), false, &pb::Verdict::passed);
  const std::string text =
      first == result.checks().end()
          ? which + " found violations of integrity."
          : fmt::format("{} {} {} of its {}. {}: {}.", which,
                        run.verdict() == "fail" ? "failed" : "could not prove", run.failed_checks(),
                        counted(result.checks_size(), "check"), first->check(), first->detail());
  return make_event("check-failed", text, run.id());
}

}  // namespace lockstep
