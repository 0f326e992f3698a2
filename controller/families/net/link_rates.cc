#include "controller/families/net/link_rates.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "controller/analysis/findings.h"

namespace lockstep {
namespace {

struct TrainedLink {
  std::string host;
  std::string fact;
  double rate = 0;
};

// From "25000 Mbit/s", "100 Gb/sec (4X EDR)" or "16.0 GT/s PCIe x8, of …"; 0 for any other fact.
double trained_rate(const std::string& name, const std::string& fact) {
  const double number = std::strtod(fact.c_str(), nullptr);
  if (name.starts_with("nic.")) return name.ends_with(".speed") ? number : 0;
  if (!name.starts_with("rdma.")) return 0;
  if (name.ends_with(".rate")) return number;
  const size_t lanes = fact.find(" x");
  if (!name.ends_with(".pcie") || lanes == std::string::npos) return 0;
  return number * std::strtod(&fact[lanes + 2], nullptr);
}

}  // namespace

void find_slow_training(const pb::Result& run, const std::vector<size_t>& hosts,
                        pb::Measurement& measurement) {
  std::map<std::string, std::vector<TrainedLink>> by_name;
  for (const size_t host : hosts) {
    const pb::HostInfo& info = run.hosts(static_cast<int>(host));
    for (const auto& [name, fact] : info.inventory()) {
      const double rate = trained_rate(name, fact);
      if (rate > 0) by_name[name].push_back({info.name(), fact, rate});
    }
  }
  for (auto& [name, links] : by_name) {
    std::ranges::stable_sort(links, {}, &TrainedLink::rate);
    const TrainedLink& usual = links[links.size() / 2];
    std::map<std::string, std::vector<std::string>> slow;
    for (const TrainedLink& link : links) {
      if (link.rate < usual.rate) slow[link.fact].push_back(link.host);
    }
    for (const auto& [fact, names] : slow) {
      add_finding(measurement, name.ends_with(".pcie") ? Cause("pcie-rate") : Cause("link-rate"),
                  {{"port", name}, {"rate", fact}, {"usual", usual.fact}}, names);
    }
  }
}

}  // namespace lockstep
