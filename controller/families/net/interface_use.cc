#include "controller/families/net/interface_use.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/findings.h"

namespace lockstep {
namespace {

constexpr size_t kSent = 0;
constexpr size_t kReceived = 1;
constexpr std::array kWays = {"sent", "received"};
// Headers only add to the payload, so an interface that carried it all counts more than this share.
constexpr double kLeastCountedShare = 0.8;
// The control connection and the neighbours' chatter could account for less.
constexpr double kLeastJudgedBytes = 16 * kKiB;
// The least that a packet weighs.
constexpr double kHeaderBytes = 40;
constexpr size_t kMostBondsShown = 8;

EvidenceMap& evidence_of(pb::Measurement& measurement, const std::string& host) {
  auto& hosts = *measurement.mutable_hosts();
  const auto found = std::ranges::find(hosts, host, &pb::HostFigure::name);
  pb::HostFigure& figure = found == hosts.end() ? *hosts.Add() : *found;
  figure.set_name(host);
  return *figure.mutable_evidence();
}

}  // namespace

double InterfaceUse::Carried::bytes_on(const std::string& interface) const {
  return carriers.contains(interface) ? carriers.at(interface).bytes : 0;
}

void InterfaceUse::add(const RoundResult& round) {
  // An adapter's RDMA traffic bypasses these counters.
  if (runner_.test().is_rdma()) return;
  const bool one_way = runner_.test().is_bandwidth();
  std::map<std::pair<size_t, size_t>, size_t> streams;
  for (const HostRecord& host : round.record.hosts) {
    for (const pb::Lane& lane : host.record.lanes()) {
      const size_t peer = std::strtoul(lane.name().c_str(), nullptr, 10);
      for (const pb::Track& track : lane.tracks()) {
        if (track.log_bytes().empty() || track.log_ops().empty()) continue;
        const auto ops = static_cast<double>(*track.log_ops().rbegin());
        const double bytes =
            one_way ? static_cast<double>(*track.log_bytes().rbegin())
                    : ops * (kHeaderBytes + static_cast<double>(runner_.test().flows[0].block));
        const auto count = [&](size_t end, size_t way) {
          Carried& carried = hosts_[end].at(way);
          carried.payload += bytes;
          carried.most_streams = std::max(carried.most_streams, ++streams[{end, way}]);
        };
        count(peer, kSent);
        count(host.host, kReceived);
        if (one_way) continue;
        count(host.host, kSent);
        count(peer, kReceived);
      }
    }
  }
  for (const auto& [key, count] : streams) {
    const auto [host, way] = key;
    if (round.traffic.contains(host)) add_carriers(round, host, way);
  }
}

void InterfaceUse::add_carriers(const RoundResult& round, size_t host, size_t way) {
  Carried& carried = hosts_[host].at(way);
  std::map<std::string, double> busiest;
  for (const pb::InterfaceTraffic& traffic : round.traffic.at(host)) {
    const auto bytes =
        static_cast<double>(way == kSent ? traffic.sent_bytes() : traffic.received_bytes());
    Carrier& carrier = carried.carriers[printable(traffic.name())];
    carrier = {carrier.bytes + bytes, printable(traffic.bond()), traffic.loopback()};
    if (!carrier.bond.empty()) busiest[carrier.bond] = std::max(busiest[carrier.bond], bytes);
  }
  for (const auto& [bond, bytes] : busiest) carried.on_busiest_member[bond] += bytes;
}

void InterfaceUse::report(pb::Measurement& measurement) const {
  find_wrong_interfaces(measurement);
  if (runner_.test().is_bandwidth()) show_bonds(measurement);
}

void InterfaceUse::find_wrong_interfaces(pb::Measurement& measurement) const {
  // Hosts by what is wrong with them, so that a fleet with one fault gets one finding.
  // By the way, the interface used, the one named, and whether it was loopback.
  std::map<std::tuple<size_t, std::string, std::string, bool>, std::vector<std::string>> wrong;
  for (const auto& [host, by_way] : hosts_) {
    if (!runner_.ports().has(host) || runner_.ports().facts(host).interface().empty()) continue;
    const pb::DataPortFacts& port = runner_.ports().facts(host);
    const std::string named = printable(port.interface());
    for (const size_t way : {kSent, kReceived}) {
      const Carried& carried = by_way.at(way);
      if (carried.carriers.empty()) continue;
      const std::string key = fmt::format("interface_{}_bytes", kWays.at(way));
      evidence_of(measurement, runner_.name_of(host))[key] = carried.bytes_on(named);
      (*measurement.mutable_evidence())[key] += carried.bytes_on(named);
      const double missing = carried.payload - carried.bytes_on(named);
      if (carried.payload < kLeastJudgedBytes ||
          missing < (1 - kLeastCountedShare) * carried.payload) {
        continue;
      }
      // Some drivers count late, so a shortfall proves nothing until the bytes show up elsewhere.
      const auto other = std::ranges::find_if(carried.carriers, [&](const auto& entry) {
        const auto& [name, carrier] = entry;
        return name != named && carrier.bond.empty() && (carrier.loopback || !port.bound()) &&
               carrier.bytes >= kLeastCountedShare * missing;
      });
      if (other == carried.carriers.end()) continue;
      wrong[{way, other->first, named, other->second.loopback}].push_back(runner_.name_of(host));
    }
  }
  for (const auto& [detour, hosts] : wrong) {
    const auto& [way, used, named, loopback] = detour;
    add_finding(measurement,
                loopback       ? Cause("over-loopback")
                : way == kSent ? Cause("sent-elsewhere")
                               : Cause("received-elsewhere"),
                {{"way", std::string(kWays.at(way))}, {"used", used}, {"named", named}}, hosts);
  }
}

void InterfaceUse::show_bonds(pb::Measurement& measurement) const {
  size_t shown = 0;
  for (const auto& [host, by_way] : hosts_) {
    for (const size_t way : {kSent, kReceived}) {
      const Carried& carried = by_way.at(way);
      for (const auto& [bond, on_busiest] : carried.on_busiest_member) {
        const double total = carried.bytes_on(bond);
        if (total <= carried.payload / 2) continue;
        std::vector<std::string> shares;
        for (const auto& [name, member] : carried.carriers) {
          if (member.bond != bond) continue;
          shares.push_back(name + " " + format_share(member.bytes / total));
          evidence_of(
              measurement,
              runner_.name_of(host))[fmt::format("{}_{}_{}_bytes", bond, name, kWays.at(way))] =
              member.bytes;
        }
        if (++shown > kMostBondsShown) continue;
        const bool lopsided = shares.size() > 1 && on_busiest > 0.95 * total;
        measurement.add_notes(fmt::format(
            "{} {} {} at a time over {}: {}{}", runner_.name_of(host), kWays.at(way),
            counted(carried.most_streams, "stream"), bond, join(shares, ", "),
            lopsided ? "; one member at a time carried it all, so raise --streams, or check the "
                       "bond's mode and hash policy"
                     : ""));
      }
    }
  }
  if (shown > kMostBondsShown) {
    measurement.add_notes("The other hosts' bonds are in each host's evidence, in --json");
  }
}

}  // namespace lockstep
