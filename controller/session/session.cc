#include "controller/session/session.h"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "common/version.h"
#include "controller/analysis/measure.h"
#include "controller/session/interrupt.h"

namespace lockstep {
namespace {

std::string own_user_and_host() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), host.size() - 1);
  const passwd* user = ::getpwuid(::getuid());
  return printable(fmt::format(
      "{}@{}", user != nullptr ? user->pw_name : std::to_string(::getuid()), host.data()));
}

}  // namespace

Session::Session(Fleet& fleet, Patience patience, pb::Result& result, Watchers watchers)
    : fleet_(fleet),
      result_(result),
      watchers_(std::move(watchers)),
      coordinator_(fleet.hosts().size(), patience),
      // A large fleet reports less often, so that the controller's load stays level.
      progress_interval_(std::min<Nanos>(std::clamp<Nanos>(fleet.hosts().size() * 4ms, 250ms, 4s),
                                         patience.silence / 4)) {}

void Session::greet() {
  pb::Hello hello;
  hello.set_protocol(kProtocolVersion);
  hello.set_version(release_version());
  hello.set_owner(own_user_and_host());
  hello.set_run_id(run_id());
  hello.set_progress_interval_ns(progress_interval_.count());
  activity_.begin("connecting", nullptr);
  const Outcome outcome = drive(coordinator_.greet(hello, monotonic_now()));
  for (const auto& [host, reply] : outcome.replies) {
    const pb::Welcome& welcome = welcomes_[host] = reply.welcome();
    pb::HostInfo& info = *result_.mutable_hosts(static_cast<int>(host));
    info.set_took_part(true);
    info.set_version(printable(welcome.version()));
    info.set_machine_id(printable(welcome.machine_id()));
    for (const auto& [name, fact] : welcome.inventory()) add_inventory(host, name, fact);
  }
  absorb(outcome);
}

void Session::end() {
  activity_.begin("clearing up", nullptr);
  const Outcome outcome = drive(coordinator_.end(monotonic_now()));
  for (const Fault& fault : outcome.faults) {
    report_error(failure(fault.message).on_host(hosts()[fault.host].name));
  }
  for (const auto& [host, reply] : outcome.replies) {
    for (const std::string& leftover : reply.ended().leftovers()) {
      report_error(failure(leftover).on_host(hosts()[host].name));
    }
  }
}

void Session::enter_step(size_t step, size_t steps) { activity_.enter_step(step, steps); }

std::vector<size_t> Session::live_hosts(size_t limit) const {
  std::vector<size_t> live;
  for (size_t host = 0; host < std::min(limit, hosts().size()); ++host) {
    if (rehearsal_ && !rehearsal_->hosts.contains(host)) continue;
    if (coordinator_.is_live(host) && !hosts()[host].observes) live.push_back(host);
  }
  return live;
}

std::map<size_t, Any> Session::ask(const std::string& purpose,
                                   const std::vector<Assignment>& queries) {
  require_capabilities(queries);
  activity_.begin(purpose, nullptr);
  const Outcome outcome = drive(coordinator_.ask(taking_part(queries), monotonic_now()));
  absorb(outcome);
  std::map<size_t, Any> answers;
  for (const auto& [host, reply] : outcome.replies) answers[host] = reply.answer();
  return answers;
}

std::map<size_t, Any> Session::ask(const std::string& purpose, const std::vector<size_t>& hosts,
                                   const google::protobuf::Message& query) {
  std::vector<Assignment> queries;
  queries.reserve(hosts.size());
  for (const size_t host : hosts) queries.push_back({host, pack(query)});
  return ask(purpose, queries);
}

std::vector<Assignment> Session::taking_part(std::vector<Assignment> requests) const {
  std::erase_if(requests, [&](const Assignment& request) {
    return rehearsal_ && !rehearsal_->hosts.contains(request.host);
  });
  return requests;
}

GroupRecord Session::run(Group phase) {
  phase.jobs = taking_part(std::move(phase.jobs));
  for (size_t host = 0; host < hosts().size() && phase.purpose.empty(); ++host) {
    if (hosts()[host].observes) phase.jobs.push_back({host, pack(pb::ObserveJob())});
  }
  require_capabilities(phase.jobs);
  const std::string& doing = phase.purpose.empty() ? phase.test : phase.purpose;
  activity_.begin(rehearsal_ ? rehearsal_->purpose + " " + doing : doing, &phase);
  Outcome outcome = drive(coordinator_.run(phase, monotonic_now()));
  GroupRecord record;
  for (const Fault& fault : outcome.faults) record.lost_hosts.push_back(hosts()[fault.host].name);
  if (outcome.aborted && phase.purpose.empty() && !outcome.faults.front().bad_input) {
    pb::Measurement unfinished = blank_measurement(phase);
    for (const std::string& name : record.lost_hosts) unfinished.add_lost_hosts(name);
    publish(std::move(unfinished));
  }
  absorb(outcome);
  for (auto& [host, reply] : outcome.replies) {
    record.hosts.push_back({host, hosts()[host].name, welcome(host).machine_id(),
                            outcome.clocks.at(host), std::move(*reply.mutable_record())});
  }
  return record;
}

Outcome Session::drive(const Actions& first) {
  using Stage = Coordinator::Stage;
  perform(first);
  while (coordinator_.stage() != Stage::kIdle) {
    if (interrupted() && coordinator_.stage() != Stage::kEnding) {
      coordinator_.take_outcome();
      throw RunAborted();
    }
    std::optional<LinkEvent> event = fleet_.links().next(wake_at_);
    const Instant now = monotonic_now();
    if (event && event->report) {
      if (event->report->has_progress()) activity_.observe(event->host, event->report->progress());
      perform(coordinator_.on_report(event->host, std::move(*event->report), now));
    } else if (event) {
      perform(coordinator_.on_closed(event->host, event->closed_because, now));
    }
    if (now >= wake_at_ && coordinator_.stage() != Stage::kIdle) {
      perform(coordinator_.on_timer(now));
      watchers_.on_activity(activity_.snapshot(coordinator_, hosts(), now));
    }
  }
  return coordinator_.take_outcome();
}

void Session::perform(const Actions& actions) {
  for (const auto& [host, command] : actions.sends) fleet_.links().send(host, command);
  for (const size_t host : actions.drops) fleet_.links().drop(host);
  wake_at_ = actions.wake_at;
}

void Session::require_capabilities(const std::vector<Assignment>& requests) {
  for (const auto& [host, request] : requests) {
    if (!coordinator_.is_live(host) ||
        std::ranges::count(welcome(host).capabilities(), type_name(request)) > 0) {
      continue;
    }
    throw failure(fmt::format("the agent is version {} and lacks {}, which this controller, "
                              "version {}, needs; upgrade the agent",
                              welcome(host).version(), type_name(request), release_version()))
        .on_host(hosts()[host].name);
  }
}

void Session::absorb(const Outcome& outcome) {
  for (const Fault& fault : outcome.faults) {
    const Error error = failure(fault.message).on_host(hosts()[fault.host].name);
    report_error(fault.bad_input && outcome.aborted ? error.as_bad_input() : error);
  }
  if (outcome.aborted) throw RunAborted();
}

std::vector<pb::Measurement> Session::rehearse(const Step& step, const std::vector<size_t>& hosts,
                                               const std::string& purpose) {
  rehearsal_ = {.hosts = {hosts.begin(), hosts.end()}, .purpose = purpose};
  // If this throws the run is over, and nothing more is published.
  step.run(*this);
  return std::exchange(rehearsal_, std::nullopt)->results;
}

size_t Session::publish(pb::Measurement measurement) {
  if (rehearsal_) {
    rehearsal_->results.push_back(std::move(measurement));
    return rehearsal_->results.size() - 1;
  }
  result_.add_results();
  const size_t place = result_.results_size() - 1;
  revise(place, std::move(measurement));
  return place;
}

void Session::revise(size_t place, pb::Measurement measurement) {
  if (rehearsal_) {
    rehearsal_->results.at(place) = std::move(measurement);
    return;
  }
  *result_.mutable_results(static_cast<int>(place)) = std::move(measurement);
  watchers_.on_result(result_);
}

void Session::note(const std::string& text) {
  if (std::ranges::count(result_.notes(), printable(text)) == 0) result_.add_notes(printable(text));
}

void Session::add_inventory(size_t host, const std::string& name, const std::string& fact) {
  auto& inventory = *result_.mutable_hosts(static_cast<int>(host))->mutable_inventory();
  inventory[printable(name)] = printable(fact);
}

void Session::report_error(const Error& error) {
  if (status_ == ExitStatus::kDone) status_ = error.status();
  pb::RunError& entry = *result_.add_errors();
  entry.set_host(error.host());
  entry.set_message(printable(error.what()));
}

}  // namespace lockstep
