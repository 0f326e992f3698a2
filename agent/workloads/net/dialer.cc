#include "agent/workloads/net/dialer.h"

#include <fmt/format.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <list>

#include "agent/workloads/net/greeting.h"
#include "agent/workloads/net/interfaces.h"
#include "agent/workloads/net/network_links.h"
#include "agent/workloads/net/sockets.h"
#include "common/text.h"

namespace lockstep {

namespace asio = boost::asio;
using boost::system::error_code;

namespace {

// What this host can see of the way to its peers.
class Routes {
 public:
  // A router or a bond may spread flows by their ports.
  bool may_be_several(const std::string& peer, int socket) const {
    const bool is_neighbour = std::ranges::any_of(addresses_, [&](const InterfaceAddress& own) {
      return InterfaceAddress{.address = peer}.is_in(
          fmt::format("{}/{}", own.address, own.prefix_length));
    });
    // A bond may lie beneath a VLAN or a bridge, so any bond counts.
    return !is_neighbour || (has_bond_ && !is_loopback_link(socket));
  }

 private:
  bool is_loopback_link(int socket) const {
    const auto link =
        std::ranges::find(links_, outgoing_link(socket).value_or(0), &NetworkLink::index);
    return link != links_.end() && link->loopback;
  }

  std::vector<InterfaceAddress> addresses_ = list_interface_addresses();
  std::vector<NetworkLink> links_ = list_links();
  bool has_bond_ = std::ranges::any_of(
      links_, [](const NetworkLink& link) { return link.kind == "bond" || link.kind == "team"; });
};

// One attempt to open a flow at one of the peer's addresses.
template <typename Protocol>
class FlowAttempt {
 public:
  FlowAttempt(asio::io_context& io, DataPort& port, const pb::DialFlows::Call& call,
              const Routes& routes, pb::DialOutcome& outcome)
      : socket_(io), repeat_(io), port_(port), call_(call), routes_(routes), outcome_(outcome) {}

  // Tries each address in turn, until one does not refuse.
  void start(std::vector<asio::ip::address> addresses) {
    untried_ = std::move(addresses);
    try_next();
  }

 private:
  static constexpr bool kDatagrams = std::is_same_v<Protocol, asio::ip::udp>;

  Greeting greeting() const { return {Greeting::Kind::kCall, call_.host(), call_.flow()}; }

  void set_reason(std::string_view why) {
    (*outcome_.mutable_errors())[call_.flow()] = printable(fmt::format(
        "{} port {} of {}: {}", kDatagrams ? "UDP" : "TCP", call_.port(), call_.address(), why));
  }

  void fail(std::string_view why) {
    set_reason(why);
    repeat_.cancel();
    socket_.close();
    if (!untried_.empty()) try_next();
  }

  void try_next() {
    const typename Protocol::endpoint peer(untried_.front(), call_.port());
    untried_.erase(untried_.begin());
    set_reason("no answer");
    heard_ = 0;
    try {
      socket_.open(peer.protocol());
      tune_socket(socket_.native_handle(), port_.settings());
      port_.bind_to_interface(socket_.native_handle());
      if (call_.source_port() > 0) {
        const typename Protocol::endpoint any(peer.protocol(), call_.source_port());
        socket_.set_option(asio::socket_base::reuse_address(true));
        socket_.bind(
            port_.address().empty()
                ? any
                : typename Protocol::endpoint(asio::ip::make_address(port_.address()), any.port()));
      } else if (!port_.address().empty()) {
        bind_source(socket_.native_handle(), port_.source().get(), port_.source().size);
      }
    } catch (const std::exception& error) {
      return fail(error.what());
    }
    socket_.async_connect(peer, [this](error_code error) {
      if (error) return fail(error.message());
      greet();
      listen();
    });
  }

  void greet() {
    const GreetingBytes bytes = write_greeting(greeting(), port_.settings().token());
    ::send(socket_.native_handle(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (!kDatagrams) return;
    repeat_.expires_after(100ms);
    repeat_.async_wait([this](error_code error) {
      if (!error && socket_.is_open()) greet();
    });
  }

  void listen() {
    socket_.async_receive(asio::buffer(answer_) + heard_, [this](error_code error, size_t size) {
      if (error) return fail(error.message());
      heard_ += size;
      if (!kDatagrams && heard_ < answer_.size()) return listen();
      if (parse_greeting({answer_.data(), heard_}, port_.settings().token()) !=
          greeting().answer()) {
        return fail("what answered is not an agent of this run");
      }
      repeat_.cancel();
      describe_flow((*outcome_.mutable_flows())[call_.flow()]);
      port_.shelf().put(call_.flow(), Descriptor(socket_.release()));
      outcome_.mutable_errors()->erase(call_.flow());
    });
  }

  void describe_flow(pb::DialOutcome::Flow& flow) {
    error_code gone;
    flow.set_source_port(socket_.local_endpoint(gone).port());
    flow.set_round_trip_ns(handshake_time(socket_.native_handle()).count());
    flow.set_has_several_routes(routes_.may_be_several(
        socket_.remote_endpoint(gone).address().to_string(), socket_.native_handle()));
  }

  typename Protocol::socket socket_;
  asio::steady_timer repeat_;
  DataPort& port_;
  const pb::DialFlows::Call& call_;
  const Routes& routes_;
  pb::DialOutcome& outcome_;
  std::vector<asio::ip::address> untried_;
  GreetingBytes answer_{};
  size_t heard_ = 0;
};

std::vector<asio::ip::address> resolve_peer(asio::io_context& io, const std::string& name) {
  error_code error;
  std::vector<asio::ip::address> addresses;
  const asio::ip::tcp::resolver::flags any_family{};
  for (const auto& entry : asio::ip::tcp::resolver(io).resolve(name, "", any_family, error)) {
    addresses.push_back(entry.endpoint().address());
  }
  return addresses;
}

}  // namespace

pb::DialOutcome dial_flows(const pb::DialFlows& request, DataPort& port, RunContext& context) {
  pb::DialOutcome outcome;
  const Routes routes;
  asio::io_context io(1);
  std::map<std::string, std::vector<asio::ip::address>> resolved;
  std::list<FlowAttempt<asio::ip::tcp>> streams;
  std::list<FlowAttempt<asio::ip::udp>> datagrams;
  for (const pb::DialFlows::Call& call : request.calls()) {
    const auto [entry, is_new] = resolved.try_emplace(call.address());
    if (is_new) entry->second = resolve_peer(io, call.address());
    context.show_life();
    if (entry->second.empty()) {
      (*outcome.mutable_errors())[call.flow()] =
          fmt::format("the name {} is unknown there", printable(call.address()));
    } else if (call.udp()) {
      datagrams.emplace_back(io, port, call, routes, outcome).start(entry->second);
    } else {
      streams.emplace_back(io, port, call, routes, outcome).start(entry->second);
    }
  }
  const Instant deadline = monotonic_now() + std::clamp<Nanos>(Nanos(request.timeout_ns()), 0s, 1h);
  while (!io.stopped() && monotonic_now() < deadline) {
    io.run_for(100ms);
    context.show_life();
  }
  return outcome;
}

}  // namespace lockstep
