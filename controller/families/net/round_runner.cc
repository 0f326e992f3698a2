#include "controller/families/net/round_runner.h"

#include "common/random.h"

namespace lockstep {
namespace {

// A lost SYN is sent again after 1 s and after 3 s.
constexpr Nanos kDialLimit = 4s;
constexpr size_t kRunTokenBytes = 32;

bool is_own_loopback(const HostSpec& host) {
  const std::string& address = host.address.host;
  return host.data_address.empty() &&
         (address.empty() || address == "127.0.0.1" || address == "localhost");
}

std::string random_token() {
  std::string token;
  while (token.size() < kRunTokenBytes) token += static_cast<char>(random_word());
  return token;
}

template <typename Message>
std::vector<Assignment> as_assignments(const std::map<size_t, Message>& messages) {
  std::vector<Assignment> assignments;
  assignments.reserve(messages.size());
  for (const auto& [host, message] : messages) assignments.push_back({host, pack(message)});
  return assignments;
}

}  // namespace

RoundRunner::RoundRunner(Session& session, const NetTest& test) : session_(session), test_(test) {
  pb::OpenDataPort common = test.port;
  common.set_token(random_token());
  // A run on one machine opens no port to the outside.
  if (common.network().empty() && std::ranges::all_of(session.hosts(), is_own_loopback)) {
    common.set_network("127.0.0.1");
  }
  std::map<size_t, pb::OpenDataPort> requests;
  for (const size_t host : session.live_hosts(test.clients)) {
    pb::OpenDataPort& request = requests[host] = common;
    request.set_host(host);
    if (!session.hosts()[host].data_address.empty()) request.clear_network();
  }
  for (const auto& [host, answer] : session.ask("opening data ports", as_assignments(requests))) {
    const auto facts = unpack<pb::DataPortFacts>(answer);
    const HostSpec& spec = session.hosts()[host];
    const std::string& given = spec.data_address.empty() ? spec.address.host : spec.data_address;
    endpoints_[host] = {facts.address().empty() ? given : facts.address(), facts.port()};
  }
}

bool RoundRunner::is_one_machine(HostPair pair) const {
  return session_.welcome(pair.from).machine_id() == session_.welcome(pair.to).machine_id();
}

RoundResult RoundRunner::run(const Round& round, Nanos duration, const std::string& purpose) {
  RoundFlows flows;
  for (const HostPair pair : round) {
    for (const NetTest::Flow& flow : test_.flows) flows[next_flow_++] = {pair, &flow};
  }
  const std::map<HostPair, std::string> unreachable = dial(flows);
  std::erase_if(flows, [&](const auto& entry) { return unreachable.contains(entry.second.pair); });

  Group phase = test_.blank_phase();
  phase.duration = duration;
  phase.purpose = purpose;
  phase.jobs = jobs_for(flows);
  RoundResult result =
      read_round(phase, flows.empty() ? GroupRecord() : session_.run(phase), flows);
  for (const auto& [pair, why] : unreachable) result.pairs[pair].set_error(why);
  for (auto& [pair, figure] : result.pairs) {
    figure.set_from(name_of(pair.from));
    figure.set_to(name_of(pair.to));
  }
  return result;
}

std::map<HostPair, std::string> RoundRunner::dial(const RoundFlows& flows) {
  std::map<size_t, pb::DialFlows> requests;
  for (const auto& [number, flow] : flows) {
    if (!endpoints_.contains(flow.pair.to)) continue;
    pb::DialFlows& request = requests[flow.pair.from];
    request.set_timeout_ns(kDialLimit.count());
    pb::DialFlows::Call& call = *request.add_calls();
    call.set_flow(number);
    call.set_host(flow.pair.to);
    call.set_address(endpoints_[flow.pair.to].address);
    call.set_port(endpoints_[flow.pair.to].port);
    call.set_udp(flow.kind->counted && test_.protocol == "udp");
  }
  std::map<HostPair, std::string> unreachable;
  for (const auto& [host, answer] : session_.ask("connecting pairs", as_assignments(requests))) {
    const auto outcome = unpack<pb::DialOutcome>(answer);
    for (const auto& [number, why] : outcome.errors()) {
      if (flows.contains(number)) unreachable[flows.at(number).pair] = printable(why);
    }
  }
  const std::vector<size_t> live = session_.live_hosts();
  for (const auto& [number, flow] : flows) {
    if (!std::ranges::binary_search(live, flow.pair.from) ||
        !std::ranges::binary_search(live, flow.pair.to)) {
      unreachable[flow.pair] = kHostLost;
    }
  }
  return unreachable;
}

std::vector<Assignment> RoundRunner::jobs_for(const RoundFlows& flows) const {
  std::map<size_t, pb::NetJob> jobs;
  for (const auto& [number, flow] : flows) {
    for (const bool calls : {true, false}) {
      if (!calls && !flow.kind->callee) continue;
      const size_t host = calls ? flow.pair.from : flow.pair.to;
      pb::NetJob::End& end = *jobs.try_emplace(host, test_.job).first->second.add_ends();
      end.set_flow(number);
      end.set_role(calls ? flow.kind->caller : *flow.kind->callee);
      end.set_peer(calls ? flow.pair.to : flow.pair.from);
      end.set_block(flow.kind->block);
      if (calls) end.set_ops_per_s(flow.kind->ops_per_s);
      // Bytes count where they arrive, and round trips where they began.
      if (flow.kind->counted && calls != test_.is_bandwidth()) {
        end.set_lane(std::to_string(end.peer()));
      }
    }
  }
  return as_assignments(jobs);
}

}  // namespace lockstep
