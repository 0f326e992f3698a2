#include "controller/fleet/remote_agents.h"

#include <algorithm>
#include <condition_variable>
#include <future>

#include "common/error.h"
#include "controller/fleet/local_agents.h"
#include "controller/fleet/slurm.h"

namespace lockstep {
namespace {

constexpr size_t kLoginsAtOnce = 48;
constexpr Nanos kLeastTimeToLogIn = 20s;
// An agent's lease ends first, so that it has cleared up before its launcher's silence ends it.
constexpr Nanos kLifelineBeyondLease = 5s;

}  // namespace

RemoteAgents::Lifelines::Lifelines()
    : heart_([this](const std::stop_token& stop) {
        std::condition_variable_any never_notified;
        std::unique_lock lock(mutex_);
        while (!stop.stop_requested()) {
          for (Launcher& launcher : launchers_) launcher.beat();
          never_notified.wait_for(lock, stop, 1s, [] { return false; });
        }
      }) {}

RemoteAgents::Lifelines::~Lifelines() {
  heart_.request_stop();
  heart_.join();
  for (Launcher& launcher : launchers_) launcher.hang_up();
  const Instant deadline = monotonic_now() + 2s;
  for (Launcher& launcher : launchers_) launcher.await_exit(deadline);
}

void RemoteAgents::Lifelines::hold(Launcher launcher) {
  const std::scoped_lock lock(mutex_);
  launchers_.push_back(std::move(launcher));
}

RemoteAgents::RemoteAgents(FleetSpec spec, std::function<bool()> interrupted)
    : spec_(std::move(spec)),
      interrupted_(std::move(interrupted)),
      agent_program_(agent_program()),
      endpoints_(spec_.hosts.size()) {
  if (spec_.launch == FleetSpec::Launch::kSsh) {
    const Ssh ssh(spec_.ssh_command, spec_.ssh_tunnel, patience());
    launch_each([&](size_t index) { return start_by_ssh(ssh, spec_.hosts[index]); });
  } else if (spec_.launch == FleetSpec::Launch::kKubernetes) {
    pods_.emplace(spec_.kubernetes, spec_.hosts, patience());
    launch_each(
        [&](size_t index) { return pods_->start_agent(index, start_for(spec_.hosts[index])); });
  } else {
    launch_by_slurm();
  }
  bundles_.reset();
}

Credentials RemoteAgents::credentials() const {
  return parse_credentials(keys_.controller_pem, KeyRole::kController, "this run's key");
}

AgentStart RemoteAgents::start_for(const HostSpec& host) const {
  AgentStart start{.programs = {agent_program_, "lockstep-agent"},
                   .pushed = spec_.push ? bundles_.get() : nullptr,
                   .allowed = spec_.allowed,
                   .listen = {.host = "::", .port = host.address.port.value_or(0)},
                   .key_pem = keys_.agent_pem,
                   .lifeline = spec_.silence_timeout + kLifelineBeyondLease};
  if (!host.agent_program.empty()) start.programs = {host.agent_program};
  if (!host.directory.empty()) start.allowed.push_back(host.directory);
  return start;
}

LaunchedAgent RemoteAgents::start_by_ssh(const Ssh& ssh, const HostSpec& host) const {
  AgentStart start = start_for(host);
  try {
    return ssh.start_agent(host, start);
  } catch (const Error& error) {
    const bool missing =
        std::string_view(error.what()).find("is not on this host") != std::string_view::npos;
    if (!missing || !spec_.push_if_missing) throw;
  }
  start.pushed = bundles_.get();
  return ssh.start_agent(host, start);
}

Launcher::Patience RemoteAgents::patience() {
  return {.silence = std::max(spec_.silence_timeout, kLeastTimeToLogIn),
          .give_up = [this] { return abandoned_ || interrupted_(); },
          .keep_going = spec_.keep_going};
}

void RemoteAgents::launch_each(const std::function<LaunchedAgent(size_t index)>& start_one) {
  const size_t count = spec_.hosts.size();
  std::atomic<size_t> next = 0;
  const auto log_in_to_hosts = [&] {
    for (size_t index = next++; index < count && !abandoned_; index = next++) {
      HostSpec& host = spec_.hosts[index];
      try {
        LaunchedAgent agent = start_one(index);
        endpoints_[index].address = agent.address.with_port();
        host.address.host = agent.host;
        lifelines_.hold(std::move(agent.launcher));
        if (agent.tunnel) lifelines_.hold(std::move(*agent.tunnel));
      } catch (const Error& error) {
        const bool is_the_hosts_fault = error.status() == ExitStatus::kFailed;
        if (spec_.keep_going && is_the_hosts_fault) {
          endpoints_[index].absent_because = error.what();
        } else if (!abandoned_.exchange(true)) {
          throw error.on_host(is_the_hosts_fault ? host.name : "");
        }
      }
    }
  };
  std::vector<std::future<void>> logins(std::min(count, kLoginsAtOnce));
  for (auto& login : logins) login = std::async(std::launch::async, log_in_to_hosts);
  for (auto& login : logins) login.get();
}

void RemoteAgents::launch_by_slurm() {
  // One srun gives every node the same script, and so the same permissions.
  AgentStart start = start_for(spec_.hosts.front());
  for (const HostSpec& host : spec_.hosts) {
    if (!host.directory.empty() && std::ranges::count(start.allowed, host.directory) == 0) {
      start.allowed.push_back(host.directory);
    }
  }
  SlurmAgents started = start_slurm_agents(spec_.hosts, start, patience());
  for (size_t index = 0; index < endpoints_.size(); ++index) {
    const auto failed = started.launcher.failures().find(spec_.hosts[index].address.host);
    if (failed != started.launcher.failures().end()) {
      endpoints_[index].absent_because = failed->second;
      continue;
    }
    endpoints_[index].address = started.addresses[index].with_port();
    spec_.hosts[index].address = started.addresses[index];
  }
  lifelines_.hold(std::move(started.launcher));
}

}  // namespace lockstep
