#include "controller/session/session.h"

#include <algorithm>

namespace lockstep {
namespace {

pb::Measurement stamped(pb::Measurement measurement, const Part& part, Concurrency concurrency) {
  Params params;
  stamp_params(params, part, concurrency);
  for (const auto& [name, value] : params.values()) (*measurement.mutable_params())[name] = value;
  measurement.set_plan_test(part.number);
  return measurement;
}

}  // namespace

Session::Session(Driver& driver, const Part& part, Concurrency concurrency, RunTimed run_timed)
    : driver_(driver), part_(part), concurrency_(concurrency), run_timed_(std::move(run_timed)) {
  for (const size_t host : part.hosts) {
    own_place_of_[host] = hosts_.size();
    hosts_.push_back(driver.hosts()[host]);
  }
}

std::vector<size_t> Session::live_hosts(size_t limit) const {
  std::vector<size_t> live;
  for (size_t host = 0; host < std::min(limit, hosts_.size()); ++host) {
    if (only_hosts_ && !only_hosts_->contains(host)) continue;
    if (driver_.is_live(part_.hosts[host]) && (only_hosts_ || !hosts_[host].observes))
      live.push_back(host);
  }
  return live;
}

const pb::Welcome& Session::welcome(size_t host) const {
  return driver_.welcome(part_.hosts.at(host));
}

const std::string& Session::run_id() const { return driver_.ledger().result().run_id(); }

std::vector<Assignment> Session::for_fleet(std::vector<Assignment> requests) const {
  std::erase_if(requests, [&](const Assignment& request) {
    return only_hosts_ && !only_hosts_->contains(request.host) && !hosts_.at(request.host).observes;
  });
  for (Assignment& request : requests) request.host = part_.hosts.at(request.host);
  return requests;
}

std::map<size_t, Any> Session::ask(const std::string& purpose,
                                   const std::vector<Assignment>& queries) {
  std::map<size_t, Any> answers;
  for (auto& [host, answer] : driver_.ask(purpose, for_fleet(queries)))
    answers[own_place_of_.at(host)] = std::move(answer);
  return answers;
}

std::map<size_t, Any> Session::ask(const std::string& purpose, const std::vector<size_t>& hosts,
                                   const google::protobuf::Message& query) {
  std::vector<Assignment> queries;
  queries.reserve(hosts.size());
  for (const size_t host : hosts) queries.push_back({host, pack(query)});
  return ask(purpose, queries);
}

GroupRecord Session::run(Group phase) {
  const bool timed = phase.role == Role::kMeasured;
  for (size_t host = 0; host < hosts_.size() && phase.role != Role::kUnmeasured; ++host) {
    if (hosts_[host].observes && std::ranges::count(phase.jobs, host, &Assignment::host) == 0) {
      phase.jobs.push_back({host, pack(pb::ObserveJob())});
    }
  }
  phase.jobs = for_fleet(std::move(phase.jobs));
  stamp_params(phase.params, part_, concurrency_);
  if (muted_for_) phase.leave_unmeasured(*muted_for_ + " " + (timed ? phase.test : phase.purpose));
  if (phase.on_interval) {
    phase.on_interval = [this, tell = phase.on_interval](size_t host,
                                                         const pb::Interval& interval) {
      if (own_place_of_.contains(host)) tell(own_place_of_.at(host), interval);
    };
  }
  if (phase.live_paths) {
    phase.live_paths = [this, own = phase.live_paths] {
      std::map<size_t, LivePaths> of_fleet;
      for (const auto& [host, paths] : own()) of_fleet[part_.hosts.at(host)] = paths;
      return of_fleet;
    };
  }
  if (phase.steering) {
    const Group::Steering own = *phase.steering;
    phase.steering->on_note = [this, own](size_t host, const Any& note) {
      return for_fleet(own.on_note(own_place_of_.at(host), note));
    };
    phase.steering->on_tick = [this, own] { return for_fleet(own.on_tick()); };
  }
  const bool runs_together = run_timed_ && (timed || phase.role == Role::kProbe);
  GroupRecord record =
      runs_together ? run_timed_(std::move(phase)) : std::move(driver_.run({std::move(phase)})[0]);
  for (HostRecord& host : record.hosts) host.host = own_place_of_.at(host.host);
  return record;
}

std::vector<pb::Measurement> Session::rehearse(const Step& step, const std::vector<size_t>& hosts,
                                               const std::string& purpose) {
  Session rehearsal(driver_, part_, concurrency_);
  rehearsal.only_hosts_.emplace(hosts.begin(), hosts.end());
  rehearsal.mute(purpose);
  step.run(rehearsal);
  return {rehearsal.view_.results().begin(), rehearsal.view_.results().end()};
}

size_t Session::publish(pb::Measurement measurement) {
  if (muted_for_) {
    *view_.add_results() = std::move(measurement);
    return view_.results_size() - 1;
  }
  published_.push_back(
      driver_.ledger().publish(stamped(std::move(measurement), part_, concurrency_)));
  return published_.size() - 1;
}

void Session::revise(size_t place, pb::Measurement measurement) {
  measurement = stamped(std::move(measurement), part_, concurrency_);
  if (std::cmp_less(place, view_.results_size()))
    *view_.mutable_results(static_cast<int>(place)) = measurement;
  if (!muted_for_) driver_.ledger().revise(published_.at(place), std::move(measurement));
}

const pb::Result& Session::result() const {
  const pb::Result& whole = driver_.ledger().result();
  for (size_t host = view_.hosts_size(); host < part_.hosts.size(); ++host) {
    *view_.add_hosts() = whole.hosts(static_cast<int>(part_.hosts[host]));
  }
  for (size_t place = view_.results_size(); place < published_.size(); ++place) {
    *view_.add_results() = whole.results(static_cast<int>(published_[place]));
  }
  return view_;
}

void Session::note(const std::string& text) {
  if (!muted_for_) driver_.ledger().note(text);
}

void Session::note_on_figures(const std::string& text) {
  Params params;
  stamp_params(params, part_, concurrency_);
  std::vector<std::string> which = {params.text("name"), params.text("company")};
  std::erase(which, "");
  note(which.empty() ? text : join(which, ", ") + ": " + text);
}

void Session::add_inventory(size_t host, const std::string& name, const std::string& fact) {
  driver_.ledger().add_inventory(part_.hosts.at(host), name, fact);
  view_.clear_hosts();
}

void Session::report_error(const Error& error) { driver_.ledger().report_error(error); }

}  // namespace lockstep
