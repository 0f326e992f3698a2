#include "controller/fleet/fleet.h"

#include <fmt/format.h>

#include "common/error.h"
#include "controller/fleet/local_agents.h"

namespace lockstep {

Fleet::Fleet(const FleetSpec& spec) : hosts_(spec.hosts) {
  const size_t needed = (2 * hosts_.size()) + 64;
  if (const size_t limit = raise_descriptor_limit(); limit < needed) {
    throw failure(fmt::format("{} hosts need {} descriptors, and the limit is {}; raise ulimit -n",
                              hosts_.size(), needed, limit));
  }
  std::vector<Endpoint> endpoints;
  if (spec.launch == FleetSpec::Launch::kLocal) {
    launched_ = launch_local_agents(spec);
    endpoints = launched_->take_endpoints();
  } else {
    for (const HostSpec& host : hosts_) endpoints.push_back({host.address.with_port()});
  }
  links_.emplace(std::move(endpoints), spec.credentials);
}

}  // namespace lockstep
