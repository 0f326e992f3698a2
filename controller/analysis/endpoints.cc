#include "controller/analysis/endpoints.h"

#include <fmt/format.h>

#include "common/statistics.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/measure.h"

namespace lockstep {
namespace {

// A gateway is slow if even its quicker requests take that many times its peers' usual one.
constexpr double kSlowGatewayTimes = 1.5;
constexpr double kQuickerShare = 0.25;
constexpr uint64_t kFewestRequestsToJudge = 4;
// Less than this may be only which CPU its workers were given.
constexpr double kLeastGatewayDelayNs = 1e6;

struct EndpointTotals {
  double bytes = 0;
  Histogram request_ns;
  Histogram first_byte_ns;
};
using Endpoints = std::map<std::string, EndpointTotals>;

void find_slow_gateways(pb::Measurement& figure, const Endpoints& endpoints) {
  for (const auto& [name, own] : endpoints) {
    std::vector<double> others;
    for (const auto& [other_name, other] : endpoints) {
      if (other_name != name && other.request_ns.count() >= kFewestRequestsToJudge)
        others.push_back(other.request_ns.percentile(0.5));
    }
    if (others.empty() || own.request_ns.count() < kFewestRequestsToJudge) continue;
    const double usual_ns = median(others);
    if (own.request_ns.percentile(kQuickerShare) <
        std::max(kSlowGatewayTimes * usual_ns, usual_ns + kLeastGatewayDelayNs))
      continue;
    add_finding(
        figure, "slow-gateway",
        {{"endpoint", name}, {"own_ns", own.request_ns.percentile(0.5)}, {"usual_ns", usual_ns}});
  }
}

// Causes that did not occur are dropped from the evidence.
void find_retries(pb::Measurement& figure, double throttled_until_s) {
  static const std::map<std::string, std::string> kWords = {{"in_200", "an error inside a 200"},
                                                            {"closed", "a closed connection"},
                                                            {"cut_short", "a body cut short"},
                                                            {"silent", "no answer"},
                                                            {"unreachable", "no connection"}};
  double throttled = 0;
  double others = 0;
  std::vector<std::string> causes;
  for (const auto& [name, count] :
       std::map<std::string, double>(figure.evidence().begin(), figure.evidence().end())) {
    if (!name.starts_with("retries_")) continue;
    const std::string cause = name.substr(name.find('_') + 1);
    if (count == 0) {
      figure.mutable_evidence()->erase(name);
      for (pb::HostFigure& host : *figure.mutable_hosts()) host.mutable_evidence()->erase(name);
    } else if (cause == "503" || cause == "429") {
      throttled += count;
    } else {
      others += count;
      causes.push_back(fmt::format("{:.0f} after {}", count,
                                   kWords.contains(cause) ? kWords.at(cause) : "status " + cause));
    }
  }
  (*figure.mutable_evidence())["retries"] = throttled + others;
  const double tries = counter_of(figure, "requests").value_or(0) + throttled + others;
  if (throttled > 0)
    add_finding(figure, "slow-down",
                {{"throttled_share", throttled / tries},
                 {"until_s", std::min(throttled_until_s, figure.window_s())},
                 {"window_s", figure.window_s()}});
  if (others > 0)
    add_finding(figure, "requests-repeated",
                {{"retried_share", others / tries}, {"causes", join(causes, ", ")}});
}

}  // namespace

void add_endpoint_evidence(pb::Measurement& figure, const GroupRecord& record) {
  Endpoints endpoints;
  EndpointTotals all;
  Nanos throttled_until{0};
  for (const HostRecord& host : record.hosts) {
    for (const pb::EndpointWork& work : host.record.endpoints()) {
      for (EndpointTotals* totals : {&endpoints[work.name()], &all}) {
        totals->bytes += static_cast<double>(work.bytes());
        totals->request_ns.merge(work.request_ns());
        totals->first_byte_ns.merge(work.first_byte_ns());
      }
      throttled_until = std::max(throttled_until, Nanos(work.throttled_until_ns()));
    }
  }
  if (all.request_ns.count() == 0) return;
  if (all.first_byte_ns.count() > 0)
    *figure.mutable_first_byte_ns() = summarise_latency(all.first_byte_ns);
  for (const auto& [name, own] : endpoints) {
    pb::EndpointFigure& part = *figure.add_endpoints();
    part.set_name(printable(name));
    part.set_requests(static_cast<double>(own.request_ns.count()));
    const double share = figure.unit() == "B/s" && all.bytes > 0
                             ? own.bytes / all.bytes
                             : part.requests() / static_cast<double>(all.request_ns.count());
    if (figure.has_value()) part.set_value(share * figure.value());
    if (own.request_ns.count() > 0) *part.mutable_latency_ns() = summarise_latency(own.request_ns);
    if (own.first_byte_ns.count() > 0)
      *part.mutable_first_byte_ns() = summarise_latency(own.first_byte_ns);
  }
  find_retries(figure, to_seconds(throttled_until));
  find_slow_gateways(figure, endpoints);
}

}  // namespace lockstep
