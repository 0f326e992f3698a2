#include "controller/fleet/fleet.h"

#include <fmt/format.h>

#include "common/error.h"
#include "controller/fleet/local_agents.h"
#include "controller/fleet/own_address.h"
#include "controller/fleet/remote_agents.h"

namespace lockstep {

Fleet::Fleet(const FleetSpec& spec, const std::function<bool()>& interrupted) : hosts_(spec.hosts) {
  // Each takes about 5 MB here for as long as the run lasts, and a login about a second.
  constexpr size_t kMostSshProcesses = 2000;
  if (spec.launch == FleetSpec::Launch::kSsh && hosts_.size() > kMostSshProcesses) {
    throw bad_input(
        fmt::format("--launch ssh holds an ssh process for each host, and {} are over its limit of "
                    "{}; use --launch slurm or "
                    "--launch kubernetes, or start the agents as a service and give --key",
                    hosts_.size(), kMostSshProcesses));
  }
  const size_t each = spec.launch == FleetSpec::Launch::kKubernetes ? 6
                      : spec.launch == FleetSpec::Launch::kSsh      ? 4
                                                                    : 2;
  const size_t needed = (each * hosts_.size()) + 64;
  if (const size_t limit = raise_descriptor_limit(); limit < needed) {
    throw failure(fmt::format("{} hosts need {} descriptors, and the limit is {}; raise ulimit -n",
                              hosts_.size(), needed, limit));
  }
  std::vector<Endpoint> endpoints;
  std::optional<Credentials> credentials = spec.credentials;
  if (spec.launch == FleetSpec::Launch::kLocal) {
    launched_ = launch_local_agents(spec);
    endpoints = launched_->take_endpoints();
  } else if (spec.launch != FleetSpec::Launch::kAlreadyRunning) {
    auto remote = std::make_unique<RemoteAgents>(spec, interrupted);
    hosts_ = remote->located_hosts();
    credentials = remote->credentials();
    endpoints = remote->take_endpoints();
    launched_ = std::move(remote);
  }
  // Those that were not started here are running already.
  while (endpoints.size() < hosts_.size())
    endpoints.push_back({hosts_[endpoints.size()].address.with_port()});
  for (HostSpec& host : hosts_) {
    host.is_overheard = spec.launch == FleetSpec::Launch::kAlreadyRunning && !credentials &&
                        !is_loopback(host.address.host);
  }
  give_own_hosts_an_outer_address(hosts_);
  links_.emplace(std::move(endpoints), credentials);
}

}  // namespace lockstep
