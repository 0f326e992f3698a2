#include "controller/analysis/nfs_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"

namespace lockstep {
namespace {

// Totals add up over hosts and means don't, so agents send totals.
void turn_totals_into_means(EvidenceMap& evidence) {
  for (const std::string kind : {"rpc", "rpc_read", "rpc_write", "rpc_commit"}) {
    const double calls = evidence_in(evidence, kind + "_calls");
    const double total = evidence_in(evidence, kind + "_rtt_total_ns");
    if (evidence.erase(kind + "_rtt_total_ns") > 0 && calls > 0) {
      evidence[kind + "_rtt_ns"] = total / calls;
    }
  }
  const double ticks = evidence_in(evidence, "observed_cpu_ticks");
  const double busy = evidence_in(evidence, "observed_busy_ticks");
  if (ticks > 0) evidence[std::string("observed_cpu_share")] = busy / ticks;
  evidence.erase("observed_cpu_ticks");
  evidence.erase("observed_busy_ticks");
}

void find_rpc_retransmits(pb::Measurement& measurement) {
  const double resent = evidence_in(measurement.evidence(), "rpc_retransmits");
  if (resent <= 0) return;
  std::vector<std::string> hosts;
  for (const pb::HostFigure& host : measurement.hosts()) {
    if (evidence_in(host.evidence(), "rpc_retransmits") > 0) hosts.push_back(host.name());
  }
  add_finding(measurement, "rpc-resent",
              {{"resent", resent}, {"calls", evidence_in(measurement.evidence(), "rpc_calls")}},
              hosts);
}

// Every host sits out the same outage, so the longest stands for all.
void find_outage(pb::Measurement& measurement) {
  constexpr double kLongestPassingDelaySeconds = 1;
  EvidenceMap& evidence = *measurement.mutable_evidence();
  evidence.erase("outage_ns");
  double longest_s = 0;
  std::vector<std::string> hosts;
  for (pb::HostFigure& host : *measurement.mutable_hosts()) {
    const double outage_s = evidence_in(host.evidence(), "outage_ns") / 1e9;
    host.mutable_evidence()->erase("outage_ns");
    if (outage_s <= 0) continue;
    (*host.mutable_evidence())[std::string("outage_s")] = outage_s;
    longest_s = std::max(longest_s, outage_s);
    hosts.push_back(host.name());
  }
  if (longest_s > 0) evidence[std::string("outage_s")] = longest_s;
  const double reconnects = evidence_in(evidence, "rpc_reconnects");
  const double resent = evidence_in(evidence, "resent_bytes");
  std::vector<std::string> events;
  if (reconnects > 0 || longest_s >= kLongestPassingDelaySeconds) {
    events.push_back(fmt::format("{} for {}", reconnects > 0 ? "was away" : "put calls off",
                                 format_ns(longest_s * 1e9)));
  }
  if (resent > 0) {
    events.push_back(fmt::format("lost {} that it had not committed, which was sent again",
                                 format_bytes(resent)));
  }
  if (events.empty()) return;
  add_finding(measurement, "server-away", {{"events", join(events, ", and ")}}, hosts);
}

void note_observed_disks(pb::Measurement& measurement) {
  const EvidenceMap& evidence = measurement.evidence();
  if (!evidence.contains("observed_disk_read_bytes")) return;
  measurement.add_notes(
      fmt::format("the observed server's disks read {} and wrote {}, and its CPUs were {} busy",
                  format_bytes(evidence_in(evidence, "observed_disk_read_bytes")),
                  format_bytes(evidence_in(evidence, "observed_disk_written_bytes")),
                  format_share(evidence_in(evidence, "observed_cpu_share"))));
}

// One export may be reached by several names, addresses and interfaces.
bool setting_may_differ(const std::string& name) {
  return name == "nfs.server" || name == "nfs.address" || name == "nfs.export" ||
         name == "nic.name";
}

void find_mount_differs(pb::Measurement& measurement, const std::vector<ClientMount>& mounts) {
  std::map<std::string, std::map<std::string, std::set<std::string>>> hosts_by_setting;
  for (const auto& [host, facts] : mounts) {
    hosts_by_setting["the target"][facts.network() ? "remote" : "local"].insert(host);
    for (const auto& [name, value] : facts.settings()) {
      if (!setting_may_differ(name)) hosts_by_setting[name][value].insert(host);
    }
  }
  std::vector<std::string> differences;
  std::set<std::string> unusual;
  for (const auto& [name, hosts_by_value] : hosts_by_setting) {
    const auto& [usual, usual_hosts] = *std::ranges::max_element(
        hosts_by_value, {}, [](const auto& entry) { return entry.second.size(); });
    for (const auto& [value, hosts] : hosts_by_value) {
      // Every host may have two unlike targets, and that is no difference between hosts.
      if (hosts == usual_hosts) continue;
      unusual.insert(hosts.begin(), hosts.end());
      differences.push_back(fmt::format("{} is {} on {}, and {} on {}", name, value,
                                        name_some({hosts.begin(), hosts.end()}), usual,
                                        name_some({usual_hosts.begin(), usual_hosts.end()})));
    }
  }
  if (differences.empty()) return;
  add_finding(measurement, "unlike-mounts", {{"differences", join(differences, "; ")}},
              {unusual.begin(), unusual.end()});
}

}  // namespace

void add_nfs_evidence(pb::Measurement& measurement, const std::vector<ClientMount>& mounts) {
  turn_totals_into_means(*measurement.mutable_evidence());
  for (pb::HostFigure& host : *measurement.mutable_hosts()) {
    turn_totals_into_means(*host.mutable_evidence());
  }
  note_observed_disks(measurement);
  find_rpc_retransmits(measurement);
  find_outage(measurement);
  find_mount_differs(measurement, mounts);
}

}  // namespace lockstep
