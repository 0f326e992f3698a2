#include "controller/coordinator/coordinator.h"

#include <fmt/format.h>

#include "common/units.h"

namespace lockstep {
namespace {

using Stage = Coordinator::Stage;

constexpr Nanos kTick = 100ms;
// Both are renewed by each host that answers, so a large fleet gets the time it needs.
constexpr Nanos kTimeToGreet = 10s;
constexpr Nanos kTimeToLeave = 8s;
constexpr int kProbesBefore = 6;
constexpr int kProbesAfter = 3;

// A large fleet takes longer to gather, so a fixed interval would make its pings quadratic.
Nanos ping_interval(size_t hosts, Nanos silence) {
  return std::min<Nanos>(std::max<Nanos>(1s, hosts * 5ms), silence / 5);
}

// Agents that share CPUs take their Starts one after another. The probes have just shown how fast
// this fleet takes messages, and a Start costs a few of those; for a few hosts it is not worth
// trusting them.
Nanos time_to_tell(size_t hosts, Nanos probing_took) {
  constexpr size_t kFewHosts = 64;
  const Nanos at_worst = hosts * 1500us;
  const Nanos as_shown = std::max<Nanos>(probing_took * 4 / kProbesBefore, hosts * 50us);
  return std::min<Nanos>(at_worst, (kFewHosts * 1500us) + as_shown);
}

bool is_probing(Stage stage) {
  return stage == Stage::kProbingBefore || stage == Stage::kProbingAfter;
}

pb::Report::KindCase reply_awaited_in(Stage stage) {
  switch (stage) {
    case Stage::kGreeting:
      return pb::Report::kWelcome;
    case Stage::kAsking:
      return pb::Report::kAnswer;
    case Stage::kPreparing:
      return pb::Report::kReady;
    case Stage::kRunning:
      return pb::Report::kStopped;
    case Stage::kCollecting:
      return pb::Report::kRecords;
    default:
      return pb::Report::kEnded;
  }
}

std::map<size_t, pb::Command> prepare_commands(std::span<const Group> groups) {
  std::map<size_t, pb::Command> commands;
  for (uint32_t id = 0; id < groups.size(); ++id) {
    for (const Assignment& assignment : groups[id].jobs) {
      pb::Group& group = *commands[assignment.host].mutable_prepare()->add_groups();
      group.set_id(id);
      *group.mutable_job() = assignment.request;
      group.set_duration_ns(groups[id].duration.count());
      group.set_stonewall(groups[id].stonewall);
      group.set_hosts(groups[id].jobs.size());
    }
  }
  return commands;
}

}  // namespace

Actions Coordinator::greet(const pb::Hello& hello, Instant now) {
  ticked_at_ = now;
  open_request(Stage::kGreeting, now);
  pb::Command command;
  *command.mutable_hello() = hello;
  command.mutable_hello()->set_lease_ns(patience_.silence.count());
  for (size_t host = 0; host < members_.size(); ++host) {
    participants_.push_back(host);
    members_[host].heard_at = members_[host].pinged_at = now;
    await(host);
    send(host, command);
  }
  return take_actions();
}

Actions Coordinator::ask(const std::vector<Assignment>& queries, Instant now) {
  open_request(Stage::kAsking, now);
  for (const auto& [host, query] : queries) {
    if (!is_live(host)) continue;
    pb::Command command;
    *command.mutable_query() = query;
    participants_.push_back(host);
    await(host);
    send(host, std::move(command));
  }
  return take_actions();
}

Actions Coordinator::run(std::span<const Group> groups, Nanos interval, Instant now) {
  open_request(Stage::kPreparing, now);
  most_workers_ = 0;
  stop_pending_ = std::ranges::any_of(groups, &Group::stonewall);
  for (auto& [host, command] : prepare_commands(groups)) {
    if (!is_live(host)) continue;
    command.mutable_prepare()->set_interval_ns(interval.count());
    participants_.push_back(host);
    await(host);
    send(host, std::move(command));
  }
  return take_actions();
}

Actions Coordinator::stop(Instant now) {
  now_ = now;
  send_stop(false);
  return take_actions();
}

Actions Coordinator::stonewall(Instant now) {
  now_ = now;
  raise_stonewall();
  return take_actions();
}

Actions Coordinator::end(Instant now) {
  open_request(Stage::kEnding, now);
  for (size_t host = 0; host < members_.size(); ++host) {
    if (is_live(host)) dismiss(host);
    if (members_[host].standing == Standing::kLeaving) await(host);
  }
  return take_actions();
}

Actions Coordinator::on_report(size_t host, pb::Report report, Instant now) {
  now_ = now;
  Member& member = members_[host];
  member.heard_at = now;
  if (report.has_ended() && member.standing == Standing::kLeaving) {
    member.standing = Standing::kGone;
    if (stage_ == Stage::kEnding) on_reply(host, std::move(report));
  } else if (!is_live(host)) {
    // It was dismissed, and this was on its way.
  } else if (report.has_pong()) {
    on_pong(host, report.pong());
  } else if (report.has_failure()) {
    fail(host, printable(report.failure().message()), report.failure().bad_input());
  } else if (report.has_progress()) {
    on_progress(host, report.progress());
  } else if (report.has_finished()) {
    raise_stonewall();
  } else if (!report.has_interval() && !report.has_note()) {
    on_reply(host, std::move(report));
  }
  return take_actions();
}

Actions Coordinator::on_closed(size_t host, const std::string& reason, Instant now) {
  now_ = now;
  lose(host, reason);
  return take_actions();
}

Actions Coordinator::on_timer(Instant now) {
  now_ = now;
  // While we ourselves were suspended or busy, nobody could have been heard.
  const Nanos absence = now - ticked_at_ > 5 * kTick ? now - ticked_at_ : 0ns;
  ticked_at_ = now;
  advanced_at_ = std::min(now, advanced_at_ + absence);
  for (size_t host = 0; host < members_.size(); ++host) {
    Member& member = members_[host];
    member.heard_at = std::min(now, member.heard_at + absence);
    member.runner_heard_at = std::min(now, member.runner_heard_at + absence);
    check_on(host);
  }
  return take_actions();
}

void Coordinator::check_on(size_t host) {
  Member& member = members_[host];
  if (member.awaited && stage_ == Stage::kEnding) {
    const Nanos time_to_leave = std::clamp<Nanos>(patience_.silence, 4s, kTimeToLeave);
    // When a partition takes several hosts, the run does not wait for the others a second time.
    const bool silent = now_ - member.heard_at >= std::max(patience_.silence, kTimeToLeave);
    if (now_ - advanced_at_ < time_to_leave && !silent) return;
    outcome_.faults.push_back({host,
                               "did not confirm that it removed its files; its agent does so "
                               "when the lease ends, or run 'lockstep clean'"});
    lose(host, "");
  } else if (!is_live(host)) {
    return;
  } else if (member.awaited && stage_ == Stage::kGreeting) {
    if (now_ - advanced_at_ < std::min(kTimeToGreet, patience_.silence)) return;
    lose(host,
         "unreachable: no answer; check the address, the firewall and that the agent runs, and "
         "that large packets reach it (the MTU)");
  } else if (now_ - member.heard_at >= patience_.silence) {
    lose(host, "unreachable: silent for " + format_duration(patience_.silence) +
                   "; the host is frozen or cut off, so check it and the network");
  } else if (member.awaited && !is_probing(stage_) &&
             now_ - member.runner_heard_at >= patience_.silence) {
    fail(host, "the agent answers, but its runner process has been frozen for " +
                   format_duration(patience_.silence) +
                   "; check whether the host is out of memory");
  } else if (now_ - member.pinged_at >= ping_interval(members_.size(), patience_.silence)) {
    pb::Command command;
    command.mutable_ping();
    member.pinged_at = now_;
    send(host, std::move(command));
  }
}

void Coordinator::on_reply(size_t host, pb::Report report) {
  if (!members_[host].awaited || report.kind_case() != reply_awaited_in(stage_)) {
    fail(host, "the agent answered out of turn");
    return;
  }
  most_workers_ = std::max<uint64_t>(most_workers_, report.ready().workers());
  outcome_.replies[host] = std::move(report);
  advanced_at_ = now_;
  arrive(host);
}

void Coordinator::on_progress(size_t host, const pb::Progress& progress) {
  members_[host].runner_heard_at = now_;
  if (!members_[host].awaited || Nanos(progress.stalled_ns()) < patience_.stall) return;
  fail(host, fmt::format("stalled in I/O: an operation has made no headway for {}; check the "
                         "server or device, or raise --stall-timeout",
                         format_duration(Nanos(progress.stalled_ns()))));
}

void Coordinator::raise_stonewall() {
  if (stage_ == Stage::kRunning && std::exchange(stop_pending_, false)) send_stop(true);
}

void Coordinator::send_stop(bool only_stonewalls) {
  if (stage_ != Stage::kRunning) return;
  pb::Command command;
  command.mutable_stop()->set_only_stonewalls(only_stonewalls);
  for (const size_t host : participants_) {
    if (members_[host].awaited) send(host, command);
  }
}

void Coordinator::advance() {
  if (is_probing(stage_)) launch_probes();
  while (stage_ != Stage::kIdle && awaited_ == 0) {
    advanced_at_ = now_;
    if (stage_ == Stage::kPreparing) {
      begin_probing(Stage::kProbingBefore, kProbesBefore);
    } else if (stage_ == Stage::kProbingBefore) {
      name_start();
    } else if (stage_ == Stage::kRunning) {
      begin_probing(Stage::kProbingAfter, kProbesAfter);
    } else if (stage_ == Stage::kProbingAfter) {
      collect();
    } else {
      const bool none_left = live_participants().empty();
      outcome_.aborted = !outcome_.faults.empty() && (!patience_.keep_going || none_left);
      stage_ = Stage::kIdle;
    }
  }
}

void Coordinator::begin_probing(Stage stage, int rounds) {
  stage_ = stage;
  probing_began_at_ = now_;
  for (const size_t host : live_participants()) {
    members_[host].probes_left = rounds;
    members_[host].best_probe = {};
    unprobed_.push_back(host);
    await(host);
  }
  launch_probes();
}

void Coordinator::launch_probes() {
  // Probes that queue behind each other look like long round trips, so only a few fly at once.
  const size_t window = 2 + (participants_.size() / 64);
  for (; probes_in_flight_ < window && !unprobed_.empty(); unprobed_.pop_front()) {
    if (members_[unprobed_.front()].awaited) send_probe(unprobed_.front());
  }
}

void Coordinator::send_probe(size_t host) {
  Member& member = members_[host];
  --member.probes_left;
  member.probe_sent_at = member.pinged_at = now_;
  ++probes_in_flight_;
  pb::Command command;
  // Heartbeats carry the token 0.
  command.mutable_ping()->set_token(to_ns(now_) | 1);
  send(host, std::move(command));
}

void Coordinator::on_pong(size_t host, const pb::Pong& pong) {
  Member& member = members_[host];
  if (!member.probe_sent_at || pong.token() != (to_ns(*member.probe_sent_at) | 1)) return;
  const auto probe =
      ClockProbe::from_round_trip(*member.probe_sent_at, instant_from_ns(pong.now_at_ns()), now_);
  if (probe.error < member.best_probe.error) member.best_probe = probe;
  member.probe_sent_at.reset();
  --probes_in_flight_;
  if (member.probes_left > 0) {
    send_probe(host);
    return;
  }
  ClockMap& clock = outcome_.clocks[host];
  (stage_ == Stage::kProbingBefore ? clock.before : clock.after) = member.best_probe;
  arrive(host);
}

void Coordinator::name_start() {
  stage_ = Stage::kRunning;
  const std::vector<size_t> hosts = live_participants();
  Nanos furthest{0};
  for (const size_t host : hosts) furthest = std::max(furthest, members_[host].best_probe.error);
  // Time for the message to reach the last host, and for that host to wake its last worker.
  start_at_ = now_ + 2ms + (4 * furthest) + time_to_tell(hosts.size(), now_ - probing_began_at_) +
              (most_workers_ * 100us);
  for (const size_t host : hosts) {
    pb::Command command;
    command.mutable_start()->set_start_at_ns(to_ns(start_at_ + members_[host].best_probe.offset));
    await(host);
    // No heartbeat may compete with the start.
    members_[host].pinged_at = now_;
    send(host, std::move(command));
  }
}

void Coordinator::collect() {
  stage_ = Stage::kCollecting;
  pb::Command command;
  command.mutable_collect();
  for (const size_t host : live_participants()) {
    await(host);
    send(host, command);
  }
}

void Coordinator::lose(size_t host, const std::string& message) {
  Member& member = members_[host];
  if (member.standing == Standing::kGone) return;
  const bool was_live = is_live(host);
  member.standing = Standing::kGone;
  actions_.drops.push_back(host);
  if (was_live) {
    fail(host, message);
  } else {
    arrive(host);
  }
}

void Coordinator::fail(size_t host, const std::string& message, bool bad_input) {
  if (is_live(host)) dismiss(host);
  arrive(host);
  outcome_.replies.erase(host);
  outcome_.faults.push_back({host, message, bad_input});
  // A greeting goes on, so that every host that can't be reached is named at once.
  if (patience_.keep_going || stage_ == Stage::kGreeting) return;
  outcome_.aborted = true;
  stage_ = Stage::kIdle;
}

void Coordinator::dismiss(size_t host) {
  members_[host].standing = Standing::kLeaving;
  pb::Command command;
  command.mutable_end();
  send(host, std::move(command));
}

void Coordinator::open_request(Stage stage, Instant now) {
  for (size_t host = 0; awaited_ > 0; ++host) arrive(host);
  stage_ = stage;
  now_ = advanced_at_ = now;
  participants_.clear();
  unprobed_.clear();
}

void Coordinator::await(size_t host) {
  if (!std::exchange(members_[host].awaited, true)) ++awaited_;
  members_[host].runner_heard_at = now_;
}

void Coordinator::arrive(size_t host) {
  if (std::exchange(members_[host].probe_sent_at, std::nullopt)) --probes_in_flight_;
  if (std::exchange(members_[host].awaited, false)) --awaited_;
}

void Coordinator::send(size_t host, pb::Command command) {
  actions_.sends.push_back({host, std::move(command)});
}

std::vector<size_t> Coordinator::live_participants() const {
  std::vector<size_t> live;
  std::ranges::copy_if(participants_, std::back_inserter(live),
                       [this](size_t host) { return is_live(host); });
  return live;
}

Actions Coordinator::take_actions() {
  advance();
  actions_.wake_at = ticked_at_ + kTick;
  return std::exchange(actions_, {});
}

}  // namespace lockstep
