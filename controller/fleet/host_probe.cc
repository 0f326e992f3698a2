#include "controller/fleet/host_probe.h"

#include <fcntl.h>
#include <unistd.h>
#include <set>

#include "common/child_process.h"
#include "common/error.h"
#include "controller/fleet/ssh.h"

namespace lockstep {
namespace {

constexpr Nanos kLoginLimit = 6s;

std::vector<bool> probe_logins(const FleetSpec& fleet, const std::vector<HostSpec>& hosts) {
  const Ssh ssh(fleet.ssh_command, fleet.ssh_tunnel, {});
  const Descriptor nowhere(checked(::open("/dev/null", O_RDWR | O_CLOEXEC), "open", "/dev/null"));
  const std::map<int, int> quiet = {{STDIN_FILENO, nowhere.get()},
                                    {STDOUT_FILENO, nowhere.get()},
                                    {STDERR_FILENO, nowhere.get()}};
  std::vector<ChildProcess> logins;
  logins.reserve(hosts.size());
  for (const HostSpec& host : hosts) logins.emplace_back(ssh.login_command(host), quiet);
  const Instant deadline = monotonic_now() + kLoginLimit;
  std::vector<bool> answers;
  answers.reserve(logins.size());
  for (ChildProcess& login : logins) answers.push_back(login.wait_until(deadline) == 0);
  return answers;
}

}  // namespace

size_t hosts_in_a_probe(const FleetSpec& fleet) {
  // A jump host's sshd drops some connections when over ten are logging in at once.
  if (fleet.launch == FleetSpec::Launch::kSsh) return 8;
  return fleet.launch == FleetSpec::Launch::kAlreadyRunning ? 256 : 0;
}

std::vector<bool> probe_hosts(const FleetSpec& fleet, const std::vector<HostSpec>& hosts) {
  if (fleet.launch == FleetSpec::Launch::kSsh) return probe_logins(fleet, hosts);
  std::vector<Address> addresses;
  std::ranges::transform(hosts, std::back_inserter(addresses), &HostSpec::address);
  std::set<std::string> found;
  for (const Address& address : find_running_agents(addresses, fleet.credentials))
    found.insert(address.with_port());
  std::vector<bool> answers;
  answers.reserve(addresses.size());
  for (const Address& address : addresses) answers.push_back(found.contains(address.with_port()));
  return answers;
}

}  // namespace lockstep
