#include "controller/families/net/data_ports.h"

#include <algorithm>

#include "common/random.h"

namespace lockstep {
namespace {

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

}  // namespace

DataPorts::DataPorts(Session& session, const NetTest& test)
    : session_(session), request_(test.port) {
  request_.set_token(random_token());
  request_.set_port_id(random_word() | 1);
  // A run on one machine opens no port to the outside.
  if (request_.network().empty() && std::ranges::all_of(session.hosts(), is_own_loopback)) {
    request_.set_network("127.0.0.1");
  }
  open(session.live_hosts(test.clients), false);
}

void DataPorts::open(const std::vector<size_t>& hosts, bool unbound) {
  std::map<size_t, pb::OpenDataPort> requests;
  for (const size_t host : hosts) {
    pb::OpenDataPort& request = requests[host] = request_;
    request.set_host(host);
    request.set_unbound(unbound);
    if (!session_.hosts()[host].data_address.empty()) request.clear_network();
  }
  for (const auto& [host, answer] : session_.ask("opening data ports", assignments_of(requests))) {
    facts_[host] = unpack<pb::DataPortFacts>(answer);
  }
}

pb::DialFlows::Call DataPorts::call_to(size_t host) const {
  const HostSpec& spec = session_.hosts()[host];
  const std::string& given = spec.data_address.empty() ? spec.address.host : spec.data_address;
  pb::DialFlows::Call call;
  call.set_host(host);
  call.set_address(facts(host).address().empty() ? given : facts(host).address());
  call.set_port(facts(host).port());
  return call;
}

bool DataPorts::unbind(const std::set<size_t>& hosts) {
  if (hosts.empty()) return false;
  std::vector<size_t> bound = session_.live_hosts();
  std::erase_if(bound, [&](size_t host) {
    return !hosts.contains(host) || !has(host) || !facts(host).bound();
  });
  if (!bound.empty()) open(bound, true);
  return !bound.empty();
}

void DataPorts::close() {
  std::vector<size_t> hosts = session_.live_hosts();
  std::erase_if(hosts, [this](size_t host) { return !has(host); });
  pb::CloseDataPort request;
  request.set_port_id(id());
  if (!hosts.empty()) session_.ask("closing data ports", hosts, request);
}

}  // namespace lockstep
