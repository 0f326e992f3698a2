#include "controller/storage/observers.h"

#include <algorithm>

#include "common/error.h"

namespace lockstep {

Option observe_option() {
  return {.name = "observe",
          .group = "Hosts",
          .help = "An agent on the server: it reports its counters, and carries no load",
          .placeholder = "HOST"};
}

void add_observers(const Settings& settings, FleetSpec& fleet) {
  if (!settings.defines("observe") || !settings.has("observe")) return;
  if (fleet.launch == FleetSpec::Launch::kLocal) {
    throw bad_input("--observe cannot work with local agents; name the clients with --hosts");
  }
  for (HostSpec& observer : parse_host_list(settings.text("observe"))) {
    const auto same = std::ranges::find_if(fleet.hosts, [&](const HostSpec& host) {
      return host.address.with_port() == observer.address.with_port();
    });
    observer.observes = true;
    if (same == fleet.hosts.end()) {
      fleet.hosts.push_back(std::move(observer));
    } else if (!same->observes) {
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
