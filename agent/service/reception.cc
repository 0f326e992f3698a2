#include "agent/service/reception.h"

#include <spdlog/spdlog.h>

#include "agent/probes/inventory.h"
#include "agent/runner/reports.h"
#include "agent/service/lease.h"
#include "agent/service/runner_process.h"
#include "common/error.h"
#include "common/text.h"
#include "common/version.h"

namespace lockstep {
namespace {

constexpr Nanos kLongestLease = 1h;
constexpr size_t kLongestName = 100;

pb::Report welcome_report() {
  pb::Report report;
  pb::Welcome& welcome = *report.mutable_welcome();
  welcome.set_version(release_version());
  welcome.set_machine_id(machine_id());
  for (const auto& [name, fact] : take_inventory()) {
    (*welcome.mutable_inventory())[name] = printable(fact);
  }
  return report;
}

pb::Report pong_report(const pb::Ping& ping) {
  pb::Report report;
  report.mutable_pong()->set_token(ping.token());
  report.mutable_pong()->set_now_at_ns(to_ns(monotonic_now()));
  return report;
}

}  // namespace

void Reception::clear_last_life() const {
  for (const AbandonedJournal& journal : journals_.abandoned()) {
    for (const pb::Duty& duty : journal.duties) {
      spdlog::info("clearing up after an earlier agent: {}", duty.subject());
    }
    const pb::Ended ended =
        RunnerProcess(permissions_, journal.path, [](const pb::Report&) {}).inherit(journal.duties);
    for (const std::string& leftover : ended.leftovers()) spdlog::warn("{}", leftover);
  }
}

void Reception::serve(const ControllerLink& link) {
  pb::Command first;
  {
    const Lease time_to_speak(30s, link.cut);
    if (!link.receive(first)) return;
  }
  try {
    if (!first.has_hello()) throw bad_input("a run must begin with Hello");
    admit(first.hello());
  } catch (const Error& refusal) {
    spdlog::warn("refused a controller: {}", printable(refusal.what()));
    link.send(failure_report(refusal));
    return;
  }
  try {
    host_run(first.hello(), link);
  } catch (const std::exception& error) {
    spdlog::error("{}", printable(error.what()));
    vacate();
    link.send(failure_report(error));
  }
}

void Reception::admit(const pb::Hello& hello) {
  if (hello.protocol() != kProtocolVersion || hello.version() != release_version()) {
    throw failure(fmt::format(
        "the agent is version {} (protocol {}) and the controller is version {} (protocol {}); "
        "install the same release on both, or use --launch ssh --push",
        release_version(), kProtocolVersion, hello.version().substr(0, kLongestName),
        hello.protocol()));
  }
  std::unique_lock lock(mutex_);
  if (closing_) vacated_.wait_for(lock, 10s, [this] { return !closing_; });
  const std::string run_id = printable(hello.run_id().substr(0, kLongestName));
  if (!holder_.empty() && run_id == run_id_) {
    throw bad_input("this agent is listed twice, under two names; list it once and use --threads");
  }
  if (!holder_.empty()) {
    throw failure(
        fmt::format("the agent is busy with {}; wait for that run to end, or stop it", holder_));
  }
  run_id_ = run_id;
  holder_ = fmt::format("run {} of {}", run_id, printable(hello.owner().substr(0, kLongestName)));
  spdlog::info("began {}", holder_);
}

void Reception::host_run(const pb::Hello& hello, const ControllerLink& link) {
  Lease lease(std::clamp<Nanos>(Nanos(hello.lease_ns()), 100ms, kLongestLease), [&] {
    spdlog::warn("the controller has gone silent, and its lease has run out");
    link.cut();
  });
  RunnerProcess runner(permissions_, journals_.new_path(), link.send);
  pb::Command command;
  *command.mutable_hello() = hello;
  runner.send(command);
  link.send(welcome_report());

  while (link.receive(command) && !command.has_end()) {
    lease.renew();
    if (command.has_ping()) {
      link.send(pong_report(command.ping()));
    } else if (!command.has_duty()) {
      runner.send(command);
    }
  }
  mark_closing();
  pb::Report farewell;
  *farewell.mutable_ended() = runner.end();
  for (const std::string& leftover : farewell.ended().leftovers()) spdlog::warn("{}", leftover);
  // Before the farewell, so that the controller's next run finds the agent free.
  vacate();
  link.send(farewell);
}

void Reception::mark_closing() {
  const std::scoped_lock lock(mutex_);
  closing_ = true;
}

void Reception::vacate() {
  const std::scoped_lock lock(mutex_);
  spdlog::info("ended {}", holder_);
  holder_.clear();
  run_id_.clear();
  closing_ = false;
  vacated_.notify_all();
}

}  // namespace lockstep
