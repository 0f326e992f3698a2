#include "controller/service/fleet_watch.h"

#include <fmt/format.h>
#include <condition_variable>

#include "common/text.h"
#include "controller/events/run_event.h"
#include "controller/fleet/host_probe.h"
#include "controller/service/journal.h"

namespace lockstep {
namespace {

constexpr Nanos kProbeEvery = 10s;
constexpr Nanos kPauseBeforeASecondProbe = 1s;

// False if the service is stopping.
bool rest(Nanos span, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, span, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

void FleetWatch::begin() {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    for (Nanos pause = 1s; rest(pause, stop); pause = kProbeEvery) {
      try {
        probe_all(stop);
      } catch (const std::exception& error) {
        log_event(fmt::format("cannot watch the hosts: {}", error.what()));
      }
    }
  });
}

bool FleetWatch::is_down(const std::string& name) {
  return events_.state_of("host " + name) == "down";
}

void FleetWatch::probe_all(const std::stop_token& stop) {
  const std::shared_ptr<const FleetSpec> fleet = site_.recent();
  const size_t batch = hosts_in_a_probe(*fleet);
  std::vector<std::string> returned;
  // Gives those that were up, and did not answer.
  const auto probe = [&](const std::vector<HostSpec>& hosts) {
    std::vector<HostSpec> silent;
    for (size_t first = 0; batch > 0 && first < hosts.size() && !stop.stop_requested();
         first += batch) {
      const std::set<std::string> held = queue_.held_hosts();
      std::vector<HostSpec> idle;
      std::ranges::copy_if(std::span(hosts).subspan(first, std::min(batch, hosts.size() - first)),
                           std::back_inserter(idle),
                           [&](const HostSpec& host) { return !held.contains(host.name); });
      const std::vector<bool> answers = probe_hosts(*fleet, idle);
      for (size_t place = 0; place < idle.size(); ++place) {
        if (answers[place] && is_down(printable(idle[place].name)))
          returned.push_back(printable(idle[place].name));
        if (!answers[place] && !is_down(printable(idle[place].name))) silent.push_back(idle[place]);
      }
    }
    return silent;
  };
  const std::vector<HostSpec> doubtful = probe(fleet->hosts);
  tell(returned, true);
  if (doubtful.empty() || !rest(kPauseBeforeASecondProbe, stop)) return;
  std::vector<std::string> lost;
  for (const HostSpec& host : probe(doubtful)) lost.push_back(printable(host.name));
  tell(lost, false);
}

void FleetWatch::tell(const std::vector<std::string>& hosts, bool are_up) {
  if (hosts.empty()) return;
  const bool is_one = hosts.size() == 1;
  pb::Event event =
      make_event(are_up ? "host-up" : "host-down",
                 fmt::format("The {} {} {} {}.", is_one ? "host" : "hosts", name_some(hosts),
                             is_one ? "is" : "are", are_up ? "back" : "down"),
                 "", hosts);
  for (const std::string& host : hosts) events_.set_state("host " + host, are_up ? "" : "down");
  events_.raise(std::move(event), "/fleet");
}

pb::FleetState FleetWatch::fleet() {
  pb::FleetState fleet = queue_.fleet();
  for (pb::FleetState::Host& host : *fleet.mutable_hosts()) host.set_up(!is_down(host.name()));
  return fleet;
}

}  // namespace lockstep
