#include "agent/workloads/net/mtu_probe.h"

#include <fmt/format.h>

#include <atomic>
#include <thread>

#include "agent/workloads/net/greeting.h"
#include "agent/workloads/net/mtu_search.h"
#include "agent/workloads/net/network_links.h"
#include "agent/workloads/net/prober.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr int kPathsAtOnce = 16;
constexpr uint32_t kLargestIpPacket = 65535;

// One path. Each large probe is followed by a small one, whose answer says that the path is there
// and that the large one has had its chance.
class PathSizer {
 public:
  PathSizer(const DataPort& port, const SocketAddress& peer, uint32_t peer_host,
            RunContext& context)
      : peer_(peer), prober_(port, peer, peer_host), context_(context) {
    // Never fragment, and disregard what the kernel believes of the path.
    if (is_v6()) {
      set_socket_option(prober_.socket(), SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
      set_socket_option(prober_.socket(), SOL_IPV6, IPV6_DONTFRAG, 1);
    }
    set_socket_option(prober_.socket(), SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
  }

  pb::MtuOutcome::Path measure(const std::vector<NetworkLink>& links) {
    const auto link =
        std::ranges::find(links, outgoing_link(prober_.socket()).value_or(0), &NetworkLink::index);
    if (link == links.end()) throw failure("there is no route");
    pb::MtuOutcome::Path path;
    path.set_interface(printable(link->name));
    path.set_claimed(std::min(link->mtu, kLargestIpPacket));
    path.set_header_bytes(header_bytes());
    MtuSearch search(header_bytes() + kProbeBytes, path.claimed());
    // The first packet may have to wait for the neighbour's address.
    try_size(search, search.largest());
    while (const std::optional<uint32_t> size = search.next()) try_size(search, *size);
    path.set_largest(search.largest());
    // Connecting again looks the route up again.
    std::ignore = ::connect(prober_.socket(), peer_.get(), peer_.size);
    path.set_known(is_v6() ? socket_option(prober_.socket(), SOL_IPV6, IPV6_MTU)
                           : socket_option(prober_.socket(), SOL_IP, IP_MTU));
    return path;
  }

 private:
  // A large probe's stamp is its size, and a small one's counts up from here.
  static constexpr uint64_t kFirstEscort = uint64_t{1} << 32;
  static constexpr Nanos kRepeatAfter = 100ms;
  static constexpr Nanos kGiveUpAfter = 2500ms;

  bool is_v6() const { return peer_.family() == AF_INET6; }
  uint32_t header_bytes() const { return is_v6() ? 48 : 28; }

  void try_size(MtuSearch& search, uint32_t size) {
    ++escort_;
    const Instant give_up_at = monotonic_now() + kGiveUpAfter;
    do {
      if (monotonic_now() > give_up_at) throw failure("no answer");
      context_.show_life();
      prober_.send(size, std::span(room_).first(size - header_bytes()));
      prober_.send(escort_, std::span(room_).first(kProbeBytes));
    } while (!await_stamp(search, escort_, kRepeatAfter));
    // The small one may have overtaken the large.
    if (search.largest() < size) await_stamp(search, size, search.is_confirming() ? 20ms : 2ms);
    search.went_unanswered(size);
  }

  bool await_stamp(MtuSearch& search, uint64_t wanted, Nanos limit) const {
    const Instant until = monotonic_now() + limit;
    while (await_input(prober_.socket(), until - monotonic_now())) {
      const std::optional<uint64_t> stamp = prober_.receive();
      if (stamp && *stamp < kFirstEscort) search.crossed(*stamp);
      if (stamp == wanted) return true;
      if (monotonic_now() > until) break;
    }
    return false;
  }

  SocketAddress peer_;
  Prober prober_;
  RunContext& context_;
  uint64_t escort_ = kFirstEscort;
  std::vector<char> room_ = std::vector<char>(kLargestIpPacket);
};

pb::MtuOutcome::Path size_path(const pb::DialFlows::Call& call, const DataPort& port,
                               const std::vector<NetworkLink>& links, RunContext& context) {
  pb::MtuOutcome::Path failed;
  failed.set_error(fmt::format("the name {} is unknown there", printable(call.address())));
  for (const SocketAddress& address : SocketAddress::resolve(call.address())) {
    try {
      return PathSizer(port, address.with_port(call.port()), call.host(), context).measure(links);
    } catch (const std::exception& error) {
      failed.set_error(printable(
          fmt::format("UDP port {} of {}: {}", call.port(), call.address(), error.what())));
    }
  }
  return failed;
}

}  // namespace

pb::MtuOutcome probe_mtu(const pb::ProbeMtu& request, const DataPort& port, RunContext& context) {
  const std::vector<NetworkLink> links = list_links();
  const int count = request.calls_size();
  std::vector<pb::MtuOutcome::Path> paths(count);
  std::atomic<int> taken = 0;
  const auto work = [&] {
    for (int turn = 0; (turn = taken++) < count;) {
      // Each host begins with another peer, so that they do not all crowd the first.
      const int i = static_cast<int>((turn + uint64_t{port.settings().host()}) % count);
      paths[i] = size_path(request.calls(i), port, links, context);
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int i = 1; i < std::min(count, kPathsAtOnce); ++i) threads.emplace_back(work);
    work();
  }
  pb::MtuOutcome outcome;
  for (int i = 0; i < count; ++i) (*outcome.mutable_paths())[request.calls(i).flow()] = paths[i];
  return outcome;
}

}  // namespace lockstep
