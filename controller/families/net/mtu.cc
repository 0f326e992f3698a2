#include "controller/families/net/mtu.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/statistics.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/measure.h"
#include "controller/families/net/culprits.h"

namespace lockstep {
namespace {

using MtuPath = pb::MtuOutcome::Path;
using MtuPaths = std::map<HostPair, MtuPath>;

// A port passes this much more than its MTU, as room for a VLAN tag.
constexpr uint32_t kTagBytes = 4;
constexpr size_t kMostMtuFindings = 10;
// 10 Mbit/s.
constexpr double kNextToNothing = 1.25e6;
// Every IPv6 path carries a packet with this much payload.
constexpr uint64_t kSafePayload = 1200;

MtuPaths probe_paths(RoundRunner& runner, const Round& pairs) {
  const DataPorts& ports = runner.ports();
  std::map<size_t, pb::ProbeMtu> requests;
  MtuPaths paths;
  for (uint32_t place = 0; place < pairs.size(); ++place) {
    const HostPair pair = pairs[place];
    paths[pair].set_error(kHostLost);
    if (!ports.has(pair.from) || !ports.has(pair.to)) continue;
    requests[pair.from].set_port_id(ports.id());
    (*requests[pair.from].add_calls() = ports.call_to(pair.to)).set_flow(place);
  }
  for (const auto& [host, answer] :
       runner.session().ask("probing packet sizes", assignments_of(requests))) {
    const auto outcome = unpack<pb::MtuOutcome>(answer);
    for (const auto& [place, path] : outcome.paths()) {
      if (place < pairs.size()) paths[pairs[place]] = path;
    }
  }
  return paths;
}

bool is_short(const MtuPath& path) {
  return path.error().empty() && path.largest() < path.claimed();
}

// The sender's kernel has not been told, and goes on sending what cannot cross.
bool is_black_hole(const MtuPath& path) { return is_short(path) && path.known() > path.largest(); }

uint32_t without_tag_room(uint32_t largest) {
  return largest % 100 == kTagBytes ? largest - kTagBytes : largest;
}

std::string dropped_between(uint32_t largest, const std::string& where) {
  const uint32_t mtu = without_tag_room(largest);
  return fmt::format("packets over {} bytes are dropped {}{}", fmt::group_digits(mtu), where,
                     mtu == largest ? "" : " (but for 4 more, kept for a VLAN tag)");
}

// Names the hosts and links that account for the pairs that fall short.
class MtuBlame {
 public:
  MtuBlame(const RoundRunner& runner, const MtuPaths& paths) : runner_(runner), paths_(paths) {
    for (const auto& [pair, path] : paths) {
      if (!path.error().empty()) continue;
      measured_.insert(pair);
      own_[pair.from] = &path;
    }
  }

  void report(const std::set<HostPair>& short_pairs, pb::Measurement& measurement) {
    if (short_pairs.size() == measured_.size() && own_.size() > 2) {
      add({short_pairs.begin(), short_pairs.end()}, "between all hosts", {}, "the switches",
          measurement);
      return;
    }
    std::set<HostPair> links;
    for (const Culprit& culprit : find_culprits(measured_, short_pairs)) {
      if (culprit.kind == Culprit::Kind::kLink) {
        links.insert(culprit.pairs.front());
      } else {
        report_host(culprit, measurement);
      }
    }
    for (const HostPair pair : links) {
      const bool both = links.contains({pair.to, pair.from});
      if (both && pair.to < pair.from) continue;
      const std::string& from = runner_.name_of(pair.from);
      const std::string& to = runner_.name_of(pair.to);
      add({pair}, fmt::format("between {} and {}{}", from, to, both ? "" : ", in that direction"),
          {from, to}, "each switch port between them", measurement);
    }
    if (count_ > kMostMtuFindings) {
      measurement.add_notes(
          fmt::format("{} more hosts or links drop large packets; --json lists the pairs",
                      count_ - kMostMtuFindings));
    }
  }

 private:
  void report_host(const Culprit& culprit, pb::Measurement& measurement) {
    std::set<std::string> peers;
    for (const HostPair pair : culprit.pairs) {
      peers.insert(runner_.name_of(pair.from == culprit.host ? pair.to : pair.from));
    }
    const std::string& name = runner_.name_of(culprit.host);
    add(culprit.pairs,
        fmt::format("between {} and {}", name, name_some({peers.begin(), peers.end()})), {name},
        name + "'s switch port", measurement);
  }

  void add(const std::vector<HostPair>& pairs, const std::string& where,
           const std::vector<std::string>& hosts, const std::string& place,
           pb::Measurement& measurement) {
    if (++count_ > kMostMtuFindings) return;
    const HostPair worst =
        std::ranges::min(pairs, {}, [this](HostPair pair) { return paths_.at(pair).largest(); });
    const MtuPath& path = paths_.at(worst);
    const auto interface = [this](size_t host, const MtuPath& own) {
      return fmt::format("{} of {} has MTU {}", printable(own.interface()), runner_.name_of(host),
                         fmt::group_digits(own.claimed()));
    };
    const uint32_t mtu = without_tag_room(path.largest());
    Facts facts = {
        {"limit", fmt::format("{} bytes", fmt::group_digits(mtu))},
        {"where", where + (mtu == path.largest() ? "" : " (but for 4 more, kept for a VLAN tag)")},
        {"sender", interface(worst.from, path)}};
    if (own_.contains(worst.to) && own_.at(worst.to)->claimed() <= path.largest()) {
      facts["receiver"] = interface(worst.to, *own_.at(worst.to));
      return add_finding(measurement, "unlike-mtus", facts, hosts);
    }
    facts.insert(
        {{"warning", is_black_hole(path) ? "no ICMP" : "ICMP or a route"}, {"place", place}});
    add_finding(measurement, "path-mtu", facts, hosts);
  }

  const RoundRunner& runner_;
  const MtuPaths& paths_;
  std::set<HostPair> measured_;
  // One of each host's paths, for its interface.
  std::map<size_t, const MtuPath*> own_;
  size_t count_ = 0;
};

void find_other_interfaces(const RoundRunner& runner, const MtuPaths& paths,
                           pb::Measurement& measurement) {
  std::map<std::pair<std::string, std::string>, std::set<std::string>> wrong;
  for (const auto& [pair, path] : paths) {
    if (!path.error().empty()) continue;
    const std::string& named = runner.ports().facts(pair.from).interface();
    if (named.empty() || named == path.interface()) continue;
    wrong[{path.interface(), named}].insert(runner.name_of(pair.from));
  }
  for (const auto& [detour, hosts] : wrong) {
    add_finding(measurement, "probes-elsewhere", {{"used", detour.first}, {"named", detour.second}},
                {hosts.begin(), hosts.end()});
  }
}

bool deserves_probe(const NetTest& test, const PairFigures& pairs) {
  std::vector<double> values;
  for (const auto& [pair, figure] : pairs) {
    // A pair that never connected has no evidence.
    if (figure.evidence().empty() || figure.error() == kHostLost) continue;
    if (!figure.has_value()) return true;
    values.push_back(figure.value());
  }
  if (!test.is_bandwidth() || values.empty()) return false;
  const NetTest::Flow& flow = test.flows.front();
  const double offered = flow.ops_per_s * static_cast<double>(flow.block * test.flows.size());
  const double expected =
      test.is_paced() ? offered / 2
                      : std::max(kNextToNothing, quantile(values, 0.75) * (1 - test.margin));
  // Where every pair is as bad, none stands out, but offload may let a trickle through.
  const auto resends = [](const auto& entry) {
    return evidence_in(entry.second.evidence(), "retransmits") > 0;
  };
  return std::ranges::min(values) < expected || std::ranges::any_of(pairs, resends);
}

bool hinders(const NetTest& test, const MtuPaths& paths, HostPair pair,
             const pb::PairFigure& figure) {
  const MtuPath& path = paths.at(pair);
  if (figure.evidence().contains("too_large")) return is_short(path);
  if (!is_black_hole(path)) return false;
  const bool too_large = test.flows.back().block + path.header_bytes() > path.largest();
  if (test.protocol != "tcp" && test.flows.back().counted) return too_large;
  // TCP agrees on the smaller of the two ends' sizes, and a stream fills its segments.
  const auto back = paths.find({pair.to, pair.from});
  const bool agreed = back != paths.end() && back->second.error().empty() &&
                      back->second.claimed() <= path.largest();
  return !agreed && (too_large || test.is_bandwidth());
}

// RDMA may take another path than IP does, so its flows try a full packet of their own.
std::set<HostPair> report_dropped_rdma(const RoundRunner& runner, const PairFigures& pairs,
                                       pb::Measurement& measurement) {
  std::set<HostPair> measured;
  std::set<HostPair> hindered;
  for (const auto& [pair, figure] : pairs) {
    measured.insert(pair);
    if (figure.evidence().contains("too_large")) hindered.insert(pair);
  }
  for (size_t count = 0; const Culprit& culprit : find_culprits(measured, hindered)) {
    if (++count > kMostMtuFindings) break;
    const HostPair pair = culprit.pairs.front();
    if (culprit.kind == Culprit::Kind::kLink) {
      add_finding(measurement, "rdma-mtu",
                  {{"error", runner.name_of(pair) + ": " + pairs.at(pair).error()}},
                  {runner.name_of(pair.from), runner.name_of(pair.to)});
    } else {
      add_finding(measurement, "rdma-mtu", {{"error", pairs.at(pair).error()}},
                  {runner.name_of(culprit.host)});
    }
  }
  return hindered;
}

}  // namespace

pb::Measurement measure_mtu(RoundRunner& runner, const Round& pairs) {
  MtuPaths paths = probe_paths(runner, pairs);
  std::set<size_t> cut_off;
  for (const auto& [pair, path] : paths) {
    if (!path.error().empty()) cut_off.insert({pair.from, pair.to});
  }
  if (runner.ports().unbind(cut_off)) paths = probe_paths(runner, pairs);

  pb::Measurement measurement = blank_measurement(runner.test().blank_phase());
  std::set<HostPair> short_pairs;
  std::vector<double> values;
  std::map<size_t, std::vector<double>> values_by_host;
  for (const auto& [pair, path] : paths) {
    pb::PairFigure& figure = *measurement.add_pairs();
    figure.set_from(runner.name_of(pair.from));
    figure.set_to(runner.name_of(pair.to));
    figure.set_error(printable(path.error()));
    if (!path.error().empty()) continue;
    figure.set_value(path.largest());
    (*figure.mutable_evidence())["interface_mtu_bytes"] = path.claimed();
    (*figure.mutable_evidence())["kernel_path_mtu_bytes"] = path.known();
    values.push_back(path.largest());
    for (const size_t host : {pair.from, pair.to}) values_by_host[host].push_back(path.largest());
    if (!is_short(path)) continue;
    (*figure.mutable_evidence())["slow"] = 1;
    short_pairs.insert(pair);
  }
  for (const auto& [host, own] : values_by_host) {
    pb::HostFigure& figure = *measurement.add_hosts();
    figure.set_name(runner.name_of(host));
    figure.set_value(std::ranges::max(own));
  }
  // A size between two that were seen would be no packet's.
  std::ranges::sort(values);
  if (!values.empty()) measurement.set_value(values[(values.size() - 1) / 2]);
  MtuBlame(runner, paths).report(short_pairs, measurement);
  find_other_interfaces(runner, paths, measurement);
  return measurement;
}

std::set<HostPair> find_black_holes(RoundRunner& runner, PairFigures& pairs,
                                    const std::set<HostPair>& silent,
                                    pb::Measurement& measurement) {
  const NetTest& test = runner.test();
  if (test.is_rdma()) return report_dropped_rdma(runner, pairs, measurement);
  if ((!test.is_bandwidth() && test.flows.back().block <= kSafePayload) ||
      (silent.empty() && !deserves_probe(test, pairs))) {
    return {};
  }
  std::set<HostPair> both_ways;
  for (const auto& [pair, figure] : pairs) {
    if (!figure.evidence().empty()) both_ways.insert({pair, {pair.to, pair.from}});
  }
  const MtuPaths paths = probe_paths(runner, {both_ways.begin(), both_ways.end()});
  std::set<HostPair> hindered;
  std::set<HostPair> short_pairs;
  for (auto& [pair, figure] : pairs) {
    if (!paths.contains(pair) || !hinders(test, paths, pair, figure)) continue;
    const MtuPath& path = paths.at(pair);
    hindered.insert(pair);
    short_pairs.insert(pair);
    if (is_short(paths.at({pair.to, pair.from}))) short_pairs.insert({pair.to, pair.from});
    (*figure.mutable_evidence())["largest_packet_bytes"] = path.largest();
    (*figure.mutable_evidence())[figure.has_value() ? "slow" : "too_large"] = 1;
    if (figure.has_value()) continue;
    const uint32_t room = without_tag_room(path.largest()) - path.header_bytes();
    figure.set_error(
        dropped_between(path.largest(), "between " + figure.from() + " and " + figure.to()) +
        (test.protocol == "tcp"
             ? "; give the hosts and the switches one MTU"
             : fmt::format("; lower --block to {}, or raise the path's MTU", room)));
  }
  if (!hindered.empty()) MtuBlame(runner, paths).report(short_pairs, measurement);
  return hindered;
}

}  // namespace lockstep
