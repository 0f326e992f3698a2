#include "controller/families/net/rails.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "controller/analysis/findings.h"
#include "controller/families/net/data_ports.h"

namespace lockstep {
namespace {

using RdmaPortList = std::vector<pb::RdmaPort>;

std::string port_name(const pb::RdmaPort& port) {
  return printable(port.device()) + (port.number() == 1 ? "" : fmt::format(":{}", port.number()));
}

// Ports that differ in this cannot reach each other. RoCE v2 crosses IP subnets.
std::string fabric_of(const pb::RdmaPort& port) {
  if (port.infiniband()) return "InfiniBand subnet " + printable(port.subnet());
  const bool v6 = port.gid().find(':') != std::string::npos;
  return printable(port.gid_type()) + (v6 ? " over IPv6" : " over IPv4");
}

RdmaPortList usable_ports(const pb::RdmaPorts& host) {
  RdmaPortList ports;
  std::ranges::copy_if(host.ports(), std::back_inserter(ports),
                       [](const pb::RdmaPort& port) { return port.fault().empty(); });
  return ports;
}

void join_rails(std::vector<Rail>& rails, const RdmaPortList& models, size_t host,
                RdmaPortList own) {
  using Port = const pb::RdmaPort&;
  const auto pass = [&](const std::function<bool(Port, Port)>& belongs) {
    for (size_t i = 0; i < rails.size(); ++i) {
      if (rails[i].ports.contains(host) || rails[i].faults.contains(host)) continue;
      const auto port =
          std::ranges::find_if(own, [&](Port one) { return belongs(one, models[i]); });
      if (port == own.end()) continue;
      if (port->fault().empty()) {
        rails[i].ports[host] = *port;
      } else {
        rails[i].faults[host] = printable(port->fault());
      }
      own.erase(port);
    }
  };
  const auto same_name = [](Port one, Port model) { return port_name(one) == port_name(model); };
  const auto same_subnet = [](Port one, Port model) {
    return !one.subnet().empty() && one.subnet() == model.subnet();
  };
  // With a rail for each adapter, one that is down must not be covered for by its neighbour.
  const bool alone = rails.size() == 1;
  pass([&](Port one, Port model) {
    return same_name(one, model) && same_subnet(one, model) && (!alone || one.fault().empty());
  });
  pass([&](Port one, Port model) { return same_subnet(one, model) && one.fault().empty(); });
  pass([&](Port one, Port model) {
    return same_name(one, model) && (!alone || one.fault().empty());
  });
  pass([](Port one, Port model) {
    return one.fault().empty() && fabric_of(one) == fabric_of(model);
  });
  pass([](Port one, Port) { return one.fault().empty(); });
}

void drop_other_fabrics(Rail& rail) {
  std::map<std::string, size_t> votes;
  for (const auto& [host, port] : rail.ports) ++votes[fabric_of(port)];
  const std::string usual =
      fabric_of(std::ranges::max_element(rail.ports, {}, [&](const auto& entry) {
                  return votes[fabric_of(entry.second)];
                })->second);
  for (const auto& [host, port] : rail.ports) {
    if (fabric_of(port) == usual) continue;
    rail.faults[host] = fmt::format(
        "RDMA port {} is on {}, and its peers are on {}; choose one fabric with --rdma-device or "
        "--network",
        port_name(port), fabric_of(port), usual);
  }
  for (const auto& [host, fault] : rail.faults) rail.ports.erase(host);
}

std::map<size_t, pb::RdmaPorts> ask_for_rdma_ports(Session& session, const NetTest& test) {
  std::map<size_t, pb::ListRdmaPorts> requests;
  for (const size_t host : session.live_hosts(test.clients)) {
    const HostSpec& spec = session.hosts()[host];
    pb::ListRdmaPorts& request = requests[host] = test.rdma_ports;
    request.set_network(spec.data_address.empty() ? test.port.network() : spec.data_address);
    request.set_address(spec.address.host);
  }
  std::map<size_t, pb::RdmaPorts> ports;
  for (const auto& [host, answer] : session.ask("finding RDMA ports", assignments_of(requests))) {
    ports[host] = unpack<pb::RdmaPorts>(answer);
  }
  return ports;
}

// Hosts may name their adapters differently, but each name must be some host's.
void require_named_ports(const NetTest& test, const std::map<size_t, pb::RdmaPorts>& hosts) {
  std::set<std::string> known;
  for (const auto& [host, own] : hosts) {
    for (const pb::RdmaPort& port : own.ports()) {
      known.insert({port.device(), fmt::format("{}:{}", port.device(), port.number())});
    }
  }
  for (const std::string& name : test.rdma_ports.devices()) {
    if (known.contains(name)) continue;
    throw bad_input(fmt::format("no host has the RDMA device {}{}; 'lockstep hosts' lists them",
                                name, test.port.network().empty() ? "" : " in that --network"));
  }
}

// A spare port with no cable is common, so it is an error only if it was asked for.
void report_unused_ports(Session& session, const NetTest& test, const std::vector<Rail>& rails,
                         const std::map<size_t, pb::RdmaPorts>& hosts) {
  std::map<std::string, std::vector<std::string>> hosts_by_fault;
  for (const auto& [host, own] : hosts) {
    for (const pb::RdmaPort& port : own.ports()) {
      const std::string fault = printable(port.fault());
      const auto reports_it = [&, place = host](const Rail& rail) {
        return rail.faults.contains(place) && rail.faults.at(place) == fault;
      };
      if (fault.empty() || std::ranges::any_of(rails, reports_it)) continue;
      hosts_by_fault[fault].push_back(session.hosts()[host].name);
    }
  }
  for (const auto& [fault, names] : hosts_by_fault) {
    const std::string text = fmt::format("Not measured on {}: {}", name_some(names), fault);
    if (test.rdma_ports.devices_size() > 1) {
      session.report_error(failure(fmt::format("net.{}: {}", test.name, fault)).on_host(names[0]));
    }
    session.note(text);
  }
}

}  // namespace

std::vector<Rail> match_rails(const std::map<size_t, pb::RdmaPorts>& hosts) {
  RdmaPortList models;
  for (const auto& [host, ports] : hosts) {
    if (usable_ports(ports).size() > models.size()) models = usable_ports(ports);
  }
  std::vector<Rail> rails;
  for (const pb::RdmaPort& model : models) rails.push_back({.name = port_name(model)});
  for (const auto& [host, ports] : hosts) {
    join_rails(rails, models, host, {ports.ports().begin(), ports.ports().end()});
  }
  std::erase_if(rails, [](const Rail& rail) { return rail.ports.empty(); });
  for (Rail& rail : rails) drop_other_fabrics(rail);
  return rails;
}

void check_rails(Session& session, const NetTest& test) {
  const std::map<size_t, pb::RdmaPorts> hosts = ask_for_rdma_ports(session, test);
  require_named_ports(test, hosts);
  const std::vector<Rail> rails = match_rails(hosts);
  if (rails.size() != 1 || rails[0].faults.empty()) return;
  const auto& [host, fault] = *rails[0].faults.begin();
  throw bad_input(fault).on_host(session.hosts()[host].name);
}

std::vector<Rail> find_rails(Session& session, const NetTest& test) {
  const std::map<size_t, pb::RdmaPorts> hosts = ask_for_rdma_ports(session, test);
  std::vector<Rail> rails = match_rails(hosts);
  report_unused_ports(session, test, rails, hosts);
  for (const Rail& rail : rails) {
    std::vector<std::string> absent;
    for (const auto& [host, ports] : hosts) {
      const std::string& name = session.hosts()[host].name;
      if (rail.faults.contains(host)) {
        session.report_error(
            failure(fmt::format("net.{}: {}", test.name, rail.faults.at(host))).on_host(name));
      } else if (!rail.ports.contains(host)) {
        absent.push_back(name);
      }
    }
    if (absent.empty()) continue;
    session.note(fmt::format("Rail {} has no port on {}", rail.name, name_some(absent)));
  }
  std::erase_if(rails, [](const Rail& rail) { return rail.ports.size() < 2; });
  if (rails.empty()) {
    throw failure("no two hosts have RDMA ports on one rail; choose them with --rdma-device");
  }
  return rails;
}

void describe_rail(Session& session, const NetTest& test, const Rail& rail,
                   pb::Measurement& measurement) {
  std::map<std::string, std::set<std::string>> method;
  std::vector<const pb::RdmaPort*> by_rate;
  for (const auto& [host, port] : rail.ports) {
    method["rdma_device"].insert(port_name(port));
    method["rdma_link"].insert(printable(port.rate()));
    method["rdma_gid_type"].insert(printable(port.gid_type()));
    session.add_inventory(host, fmt::format("rdma.{}:{}.gid", port.device(), port.number()),
                          fmt::format("{} (index {})", port.gid(), port.gid_index()));
    by_rate.push_back(&port);
  }
  for (const auto& [name, values] : method) {
    (*measurement.mutable_method())[name] = join({values.begin(), values.end()}, " | ");
  }
  if (!measurement.evidence().contains("rdma_retries"))
    measurement.add_notes(
        "The adapter's driver has no count of retries that Lockstep knows, so loss on the fabric "
        "would not show");
  std::ranges::sort(by_rate, {}, &pb::RdmaPort::bytes_per_s);
  const pb::RdmaPort& usual = *by_rate[by_rate.size() / 2];
  if (test.is_bandwidth() && test.pattern == "mesh")
    measurement.set_theoretical(usual.bytes_per_s());
  for (const auto& [host, port] : rail.ports) {
    if (port.bytes_per_s() >= usual.bytes_per_s()) continue;
    add_finding(measurement, "port-rate",
                {{"port", port_name(port)}, {"rate", port.rate()}, {"usual", usual.rate()}},
                {session.hosts()[host].name});
  }
}

}  // namespace lockstep
