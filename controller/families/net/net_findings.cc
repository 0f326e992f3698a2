#include "controller/families/net/net_findings.h"

#include <fmt/format.h>

#include <set>

#include "common/statistics.h"
#include "common/units.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/limits.h"
#include "controller/families/net/pair_figures.h"

namespace lockstep {
namespace {

// TCP finds a link's limit by overflowing it, so a healthy flow resends some hundreds of segments.
constexpr double kRetransmitShare = 0.015;
constexpr double kLeastRetransmits = 1000;
constexpr double kLossShare = 0.005;
constexpr double kLossShareOfAFlood = 0.75;
constexpr double kNoCpuToSpareShare = 0.9;

void total_pair_evidence(pb::Measurement& measurement) {
  std::map<std::string, std::vector<double>> columns;
  for (const pb::PairFigure& pair : measurement.pairs()) {
    for (const auto& [name, value] : pair.evidence()) columns[name].push_back(value);
  }
  auto& totals = *measurement.mutable_evidence();
  for (const char* name : {"segments", "retransmits", "datagrams", "lost_datagrams", "socket_drops",
                           "reordered_datagrams"}) {
    for (const double count : columns[name]) totals[name] += count;
  }
  for (const char* name : {"sender_cpu_share", "receiver_cpu_share", "busiest_worker_share",
                           "jitter_ns", "teardown_ns", "ramp_s", "ramp_bytes_per_s"}) {
    if (!columns[name].empty()) totals[name] = median(columns[name]);
  }
  add_loss_shares(totals);
}

void find_loss(const RoundRunner& runner, pb::Measurement& measurement) {
  // Adds one finding for the pairs whose share is over the limit.
  const auto find = [&](Cause cause, double limit, const auto& share_of) {
    double worst = 0;
    std::vector<std::string> subjects;
    std::set<std::string> hosts;
    for (const SharedPart& part :
         parts_shared_by(runner, measurement, [&](const pb::PairFigure& pair) {
           const bool counts = pair.has_value() && !pair.evidence().contains("reassembly_full");
           if (counts) worst = std::max(worst, share_of(pair));
           return counts && share_of(pair) > limit;
         })) {
      subjects.push_back(part.subject);
      hosts.insert(part.hosts.begin(), part.hosts.end());
    }
    if (subjects.empty()) return;
    add_finding(measurement, cause,
                {{"pairs", name_some(subjects)}, {"worst_percent", 100 * worst}},
                {hosts.begin(), hosts.end()});
  };
  const auto resent = [](const pb::PairFigure& pair) {
    const bool many = evidence_in(pair.evidence(), "retransmits") >= kLeastRetransmits;
    return many ? evidence_in(pair.evidence(), "retransmit_share") : 0;
  };
  const auto anywhere = [](const pb::PairFigure& pair) {
    return evidence_in(pair.evidence(), "loss_share");
  };
  const auto on_path = [](const pb::PairFigure& pair) {
    return evidence_in(pair.evidence(), "path_loss_share");
  };
  find("tcp-resent", kRetransmitShare, resent);
  // A flood is meant to overflow something.
  if (runner.test().is_bandwidth() && !runner.test().is_paced())
    return find("flood-lost", kLossShareOfAFlood, anywhere);
  find("datagrams-lost", kLossShare, on_path);
  find("socket-full", kLossShare,
       [&](const pb::PairFigure& pair) { return anywhere(pair) - on_path(pair); });
}

void find_lost_fragments(const NetTest& test, pb::Measurement& measurement) {
  std::set<std::string> receivers;
  for (const pb::PairFigure& pair : measurement.pairs()) {
    if (pair.evidence().contains("reassembly_full")) receivers.insert(pair.to());
  }
  if (receivers.empty()) return;
  add_finding(measurement, "fragments-lost",
              {{"block_bytes", static_cast<double>(test.flows.front().block)}},
              {receivers.begin(), receivers.end()});
  measurement.clear_limit();
}

void note_ramp(pb::Measurement& measurement) {
  const double ramp_s = evidence_in(measurement.evidence(), "ramp_s");
  if (ramp_s == 0) return;
  measurement.add_notes(fmt::format(
      "The figure leaves out the first {} of each connection, in which a pair averaged {}",
      format_ns(ramp_s * 1e9),
      format_bit_rate(evidence_in(measurement.evidence(), "ramp_bytes_per_s"))));
}

void find_link_errors(pb::Measurement& measurement) {
  std::vector<std::string> hosts;
  for (const pb::HostFigure& host : measurement.hosts()) {
    if (evidence_in(host.evidence(), "rdma_link_errors") > 0) hosts.push_back(host.name());
  }
  if (!hosts.empty()) {
    add_finding(measurement, "link-errors",
                {{"errors", evidence_in(measurement.evidence(), "rdma_link_errors")}}, hosts);
  }
  const double retries = evidence_in(measurement.evidence(), "rdma_retries");
  // Each retry sends a whole window again, so far fewer of them matter than of TCP's segments.
  constexpr double kRetryShare = 0.001;
  if (retries < 10 ||
      retries < kRetryShare * evidence_in(measurement.evidence(), "rdma_sent_packets"))
    return;
  add_finding(measurement, "rdma-resent", {{"retries", retries}});
}

void note_spinning_without_cpu(const NetTest& test, pb::Measurement& measurement) {
  constexpr double kHalfACpu = 0.55;
  const double share = evidence_in(measurement.evidence(), "sender_cpu_share");
  if (test.is_bandwidth() || test.is_paced() || !measurement.has_value() || share > kHalfACpu)
    return;
  measurement.add_notes(fmt::format(
      "Both ends spin, and the sender had only {} of a CPU, so the figure may include waits for it",
      format_share(share)));
}

void note_datagrams(const NetTest& test, pb::Measurement& measurement) {
  const auto of = [&](const char* name) { return evidence_in(measurement.evidence(), name); };
  if (of("datagrams") == 0 || !test.is_bandwidth()) return;
  measurement.add_notes(fmt::format(
      "Of {} datagrams, {:.2f}% were lost on the path and {:.2f}% at the receiver's socket, and "
      "{:.0f} were reordered; jitter is {}",
      format_count(of("datagrams")), 100 * of("path_loss_share"),
      100 * (of("loss_share") - of("path_loss_share")), of("reordered_datagrams"),
      format_ns(of("jitter_ns"))));
}

void note_lost_probes(pb::Measurement& measurement) {
  const double probes = evidence_in(measurement.evidence(), "datagrams");
  const double lost = evidence_in(measurement.evidence(), "lost_datagrams");
  if (probes == 0) return;
  measurement.add_notes(lost == 0 ? fmt::format("All {:.0f} probes were answered", probes)
                                  : fmt::format("Of {:.0f} probes, {:.0f} ({:.3g}%) were lost",
                                                probes, lost, 100 * lost / probes));
}

void find_missed_offer(const NetTest& test, pb::Measurement& measurement) {
  const NetTest::Flow& flow = test.flows.front();
  const size_t flows = test.flows.size() * (test.pattern == "mesh" ? 1 : measurement.pairs_size());
  measurement.set_offered(flow.ops_per_s * static_cast<double>(flow.block * flows));
  name_offer_as_limit(measurement);
  if (!measurement.has_value() || measurement.value() >= 0.95 * measurement.offered()) return;
  add_finding(measurement, "offer-lost",
              {{"offered_rate", measurement.offered()}, {"achieved_rate", measurement.value()}});
}

}  // namespace

std::vector<SharedPart> parts_shared_by(
    const RoundRunner& runner, const pb::Measurement& measurement,
    const std::function<bool(const pb::PairFigure&)>& is_struck) {
  const std::vector<HostSpec>& hosts = runner.session().hosts();
  std::map<std::string, size_t> places;
  for (size_t host = 0; host < hosts.size(); ++host) places[hosts[host].name] = host;
  const auto ends_of = [&](const pb::PairFigure& pair) {
    return HostPair{places.at(pair.from()), places.at(pair.to())};
  };
  std::set<HostPair> struck;
  for (const pb::PairFigure& pair : measurement.pairs()) {
    if (is_struck(pair)) struck.insert(ends_of(pair));
  }
  if (struck.empty()) return {};
  std::set<HostPair> measured;
  for (const pb::PairFigure& pair : measurement.pairs()) measured.insert(ends_of(pair));
  return shared_parts(hosts, measured, struck);
}

void weigh_net_evidence(const RoundRunner& runner, bool one_machine, pb::Measurement& measurement) {
  const NetTest& test = runner.test();
  total_pair_evidence(measurement);
  // A watch has findings of its own, which say when.
  test.is_watch() ? note_lost_probes(measurement) : find_loss(runner, measurement);
  find_lost_fragments(test, measurement);
  note_ramp(measurement);
  find_link_errors(measurement);
  note_datagrams(test, measurement);
  if (measurement.evidence().contains("teardown_ns") && measurement.has_ops_per_s()) {
    measurement.add_notes(fmt::format(
        "The value is set-up; tear-down takes {}, and {} connections a second were made",
        format_ns(measurement.evidence().at("teardown_ns")),
        format_count(measurement.ops_per_s())));
  }
  if (test.is_rdma()) note_spinning_without_cpu(test, measurement);
  if (!test.is_bandwidth()) {
    // Round trips do not depend on starting together.
    withdraw_findings(measurement, "late-start");
    return;
  }
  // A window is a little shorter than its round, and asking for 2 s is not a short run.
  if (test.duration < 2s && measurement.has_value()) {
    add_finding(measurement, "short-rounds", {{"round_s", to_seconds(test.duration)}});
  }
  if (test.is_paced()) find_missed_offer(test, measurement);
  if (test.job.poll() ||
      evidence_in(measurement.evidence(), "busiest_worker_share") < kNoCpuToSpareShare) {
    return;
  }
  if (one_machine) {
    measurement.add_notes("The hosts share one machine, so its CPUs set this figure");
  } else {
    add_finding(measurement, "busy-stream");
  }
}

}  // namespace lockstep
