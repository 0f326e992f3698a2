#include "agent/service/runner_process.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "agent/core/run_context.h"
#include "agent/runner/reports.h"
#include "agent/runner/runner.h"
#include "common/error.h"

namespace lockstep {
namespace {

constexpr Nanos kTimeToEnd = 3s;

std::vector<std::string> runner_command(const Permissions& permissions,
                                        const std::string& journal_path) {
  // After an upgrade in place, only /proc still leads to this release.
  const std::string program = own_executable();
  std::vector<std::string> command = {std::filesystem::exists(program) ? program : "/proc/self/exe",
                                      "--runner"};
  std::ranges::copy(permissions.as_flags(), std::back_inserter(command));
  if (!journal_path.empty()) command.insert(command.end(), {"--journal", journal_path});
  return command;
}

}  // namespace

std::optional<RunnerProcess::Started>& RunnerProcess::forked_ahead() {
  static std::optional<Started> runner;
  return runner;
}

void RunnerProcess::fork_ahead(const Permissions& permissions) {
  DescriptorPair sockets = make_socket_pair();
  const pid_t pid = checked(::fork(), "start a runner");
  if (pid == 0) {
    ::setpgid(0, 0);
    ::dup2(sockets.second.get(), kRunnerSocket);
    sockets = {};
    serve_as_runner(permissions, "");
  }
  forked_ahead().emplace(Started{ChildProcess(pid), std::move(sockets.first)});
}

RunnerProcess::Started RunnerProcess::start(const Permissions& permissions,
                                            const std::string& journal_path) {
  if (forked_ahead()) {
    Started started = std::move(*forked_ahead());
    forked_ahead().reset();
    return started;
  }
  DescriptorPair sockets = make_socket_pair();
  return {ChildProcess(runner_command(permissions, journal_path),
                       {{kRunnerSocket, sockets.second.get()}}),
          std::move(sockets.first)};
}

RunnerProcess::RunnerProcess(const Permissions& permissions, const std::string& journal_path,
                             Forward forward)
    : RunnerProcess(permissions, journal_path, std::move(forward),
                    start(permissions, journal_path)) {}

RunnerProcess::RunnerProcess(const Permissions& permissions, std::string journal_path,
                             Forward forward, Started started)
    : permissions_(permissions),
      journal_path_(std::move(journal_path)),
      forward_(std::move(forward)),
      process_(std::move(started.process)),
      pipe_(std::move(started.socket)),
      relay_(std::async(std::launch::async, [this] { relay(); })) {}

RunnerProcess::~RunnerProcess() {
  ending_ = true;
  pipe_.shut_down();
  relay_.wait();
  process_.abandon();
}

void RunnerProcess::relay() {
  for (pb::Report report; pipe_.receive(report);) {
    heard_end_ = ending_.load();
    if (report.has_ended()) {
      ended_ = report.ended();
      process_.wait_until(monotonic_now() + 200ms);
      return;
    }
    if (report.has_duty()) {
      update_duties(duties_, report.duty());
    } else if (!ending_) {
      if (report.has_failure()) spdlog::warn("{}", report.failure().message());
      forward_(report);
    }
  }
  if (ending_) return;
  const auto status = process_.wait_until(monotonic_now() + 1s);
  const Error crash = failure(fmt::format(
      "the agent's runner process {}; look in this host's kernel log for a lack of memory",
      status ? describe_exit(*status) : "went away"));
  spdlog::error("{}", crash.what());
  forward_(failure_report(crash));
}

bool RunnerProcess::await_end() {
  ending_ = true;
  pb::Command command;
  command.mutable_end();
  send(command);
  if (relay_.wait_for(kTimeToEnd) == std::future_status::ready) return true;
  pipe_.shut_down();
  relay_.wait();
  if (heard_end_) return false;
  process_.signal(SIGKILL);
  return true;
}

pb::Ended RunnerProcess::outcome() const {
  if (ended_) return *ended_;
  pb::Ended ended;
  for (const pb::Duty& duty : duties_) {
    ended.add_leftovers(fmt::format(
        "{} is not cleared up yet, as its storage is slow or not answering; the agent keeps "
        "trying, and 'lockstep clean' removes what stays",
        duty.subject()));
  }
  return ended;
}

pb::Ended RunnerProcess::end() {
  const bool died = await_end() && !ended_;
  if (!died || duties_.empty()) return outcome();
  return RunnerProcess(permissions_, journal_path_, [](const pb::Report&) {}).inherit(duties_);
}

pb::Ended RunnerProcess::inherit(const std::vector<pb::Duty>& duties) {
  for (const pb::Duty& duty : duties) {
    pb::Command command;
    *command.mutable_duty() = duty;
    send(command);
  }
  await_end();
  // It may have died before it acknowledged them.
  if (duties_.empty()) duties_ = duties;
  return outcome();
}

}  // namespace lockstep
