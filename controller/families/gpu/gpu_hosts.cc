#include "controller/families/gpu/gpu_hosts.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/units.h"

namespace lockstep {

bool lists_gpus(const pb::Welcome& welcome) {
  return std::ranges::any_of(welcome.inventory(),
                             [](const auto& fact) { return fact.first.starts_with("gpu."); });
}

GpuCensus::GpuCensus(const Settings& settings, bool where_found)
    : chosen_(settings.numbers("devices")),
      where_found_(where_found),
      asks_every_host_(!where_found || settings.given("device-type")) {
  query_.set_any_type(settings.text("device-type") == "any");
}

void GpuCensus::inspect(Session& session, const std::vector<size_t>& hosts) {
  std::vector<size_t> unknown = hosts;
  std::erase_if(unknown, [&](size_t host) {
    return facts_.contains(host) || !(asks_every_host_ || lists_gpus(session.welcome(host)));
  });
  if (unknown.empty()) return;
  std::map<std::string, std::vector<std::string>> left_out;
  for (const auto& [host, answer] : session.ask("inspecting GPUs", unknown, query_)) {
    const pb::GpuFacts& facts = facts_[host] = unpack<pb::GpuFacts>(answer);
    if (facts.devices().empty()) left_out[facts.problem()].push_back(session.hosts()[host].name);
    for (int index = 0; index < facts.devices_size(); ++index) {
      const pb::GpuDevice& device = facts.devices(index);
      session.add_inventory(
          host, fmt::format("opencl.{}", index),
          fmt::format("{}{}{}, {}, driver {}", device.name(),
                      device.bus_address().empty() ? "" : " at ", device.bus_address(),
                      format_bytes(static_cast<double>(device.memory_bytes())), device.driver()));
    }
  }
  for (const auto& [problem, names] : left_out) {
    if (!where_found_) throw bad_input(problem).on_host(names.front());
    session.note(fmt::format("GPUs left out on {}: {}", name_some(names), problem));
  }
}

FleetGpus GpuCensus::devices(Session& session, size_t clients) {
  inspect(session, session.live_hosts(clients));
  FleetGpus fleet;
  for (const size_t host : session.live_hosts(clients)) {
    if (!facts_.contains(host)) continue;
    const auto& all = facts_.at(host).devices();
    for (const uint64_t index : chosen_) {
      if (std::cmp_less(index, all.size())) continue;
      throw bad_input(fmt::format("there is no device {}, only {}; --devices counts from 0", index,
                                  counted(all.size(), "device")))
          .on_host(session.hosts()[host].name);
    }
    for (int index = 0; index < all.size(); ++index) {
      if (chosen_.empty() || std::ranges::count(chosen_, index) > 0)
        fleet[host][index] = all[index];
    }
  }
  return fleet;
}

}  // namespace lockstep
