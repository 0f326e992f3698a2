#include "controller/storage/observers.h"

#include <algorithm>

#include "common/error.h"

namespace lockstep {

Options observer_options() {
  return grouped(
      "Hosts",
      {Option::text("observe", "HOST",
                    "An agent on the server: it reports its counters, and carries no load",
                    Option::Reach::kHosts),
       Option::text("observe-dir", "DIR",
                    "TARGET's path on that server, where the run's files are evicted before a test",
                    Option::Reach::kHosts)});
}

void add_observers(const Settings& settings, FleetSpec& fleet) {
  const std::string directory = settings.defines("observe-dir") ? settings.text("observe-dir") : "";
  if (!settings.defines("observe") || !settings.has("observe")) {
    if (directory.empty()) return;
    throw bad_input("--observe-dir is a path on the server; name that server with --observe");
  }
  if (!directory.empty() && !directory.starts_with('/')) {
    throw bad_input("--observe-dir is a path on another host; give it in full, from /");
  }
  for (HostSpec& observer : parse_host_list(settings.text("observe"))) {
    const auto same = std::ranges::find_if(fleet.hosts, [&](const HostSpec& host) {
      // A private agent has no address.
      return (host.observes || fleet.launch != FleetSpec::Launch::kLocal) &&
             host.address.with_port() == observer.address.with_port();
    });
    observer.observes = true;
    // An agent that the run starts is allowed its own directory.
    observer.directory = directory;
    if (same == fleet.hosts.end()) {
      fleet.hosts.push_back(std::move(observer));
    } else if (same->observes) {
      if (!directory.empty()) same->directory = directory;
    } else {
      throw bad_input(observer.name + " is both a client and the observer; list it as only one");
    }
  }
}

std::vector<HostSpec> clients_of(const FleetSpec& fleet) {
  std::vector<HostSpec> clients = fleet.hosts;
  std::erase_if(clients, [](const HostSpec& host) { return host.observes; });
  return clients;
}

}  // namespace lockstep
