// UDP and ICMP round trips. One probe is out at a time, and one whose reply is overdue is lost.

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include <cstring>

#include "agent/workloads/net/flow_task.h"
#include "common/random.h"

namespace lockstep {
namespace {

constexpr size_t kProbeRoomBytes = size_t{1} << 16;

class DatagramPinger : public FlowTask {
 protected:
  DatagramPinger(FlowSetup setup, size_t header_bytes)
      : FlowTask(std::move(setup)), probe_(header_bytes + block()) {
    fill_with_noise(probe_);
  }

  virtual void number_probe(uint64_t number) = 0;
  virtual bool is_reply(std::span<const std::byte> received) const = 0;

  void exchange() override {
    for (uint64_t number = 0; await_turn(static_cast<double>(number)) || keep_waiting(); ++number) {
      number_probe(number);
      const Instant sent_at = monotonic_now();
      if (::send(socket(), probe_.data(), probe_.size(), 0) < 0 && !was_dropped_here(errno)) {
        moved_datagram(-1, "send");
      }
      await_reply(sent_at);
    }
  }

  std::vector<std::byte> probe_;

 private:
  void await_reply(Instant sent_at) {
    // Until the first reply, nothing is known of the path.
    const Nanos patience = meter_->ops() == 0 ? 1s : std::max<Nanos>(200ms, 4 * longest_);
    while (true) {
      const size_t size =
          moved_datagram(::recv(socket(), room_.data(), room_.size(), receive_flags()), "receive");
      const Instant now = monotonic_now();
      if (is_reply({room_.data(), size})) {
        record_round_trip(now, now - sent_at, block());
        longest_ = std::max(longest_, now - sent_at);
        report().set_received(report().received() + 1);
        break;
      }
      if (now - sent_at > patience) break;
      if (!keep_waiting()) return;
    }
    report().set_expected(report().expected() + 1);
  }

  std::vector<std::byte> room_ = std::vector<std::byte>(kProbeRoomBytes);
  Nanos longest_{};
};

class UdpPinger final : public DatagramPinger {
 public:
  explicit UdpPinger(FlowSetup setup) : DatagramPinger(std::move(setup), 0) {}

 private:
  size_t number_bytes() const { return std::min(sizeof(uint64_t), block()); }

  void number_probe(uint64_t number) override {
    number = htole64(number);
    std::memcpy(probe_.data(), &number, number_bytes());
  }

  bool is_reply(std::span<const std::byte> received) const override {
    return received.size() == block() &&
           std::memcmp(received.data(), probe_.data(), number_bytes()) == 0;
  }

  void exchange() override {
    DatagramPinger::exchange();
    // An empty datagram lets the echo go without waiting for its next tick.
    ::send(socket(), probe_.data(), 0, 0);
  }
};

class UdpEcho final : public FlowTask {
 public:
  using FlowTask::FlowTask;

 private:
  void exchange() override {
    while (true) {
      const ssize_t result = ::recv(socket(), room_.data(), room_.size(), receive_flags());
      if (result == 0) return;
      if (const size_t size = moved_datagram(result, "receive"); size > 0) {
        ::send(socket(), room_.data(), size, 0);
      }
      if (!keep_waiting()) return;
    }
  }

  std::vector<std::byte> room_ = std::vector<std::byte>(kProbeRoomBytes);
};

class IcmpPinger final : public DatagramPinger {
 public:
  explicit IcmpPinger(FlowSetup setup) : DatagramPinger(std::move(setup), sizeof(icmphdr)) {
    const SocketAddress local = SocketAddress::local_of(socket()).without_port();
    const SocketAddress peer = SocketAddress::peer_of(socket()).without_port();
    v6_ = peer.family() == AF_INET6;
    setup_.socket = open_icmp_socket(peer.family());
    setup_.port.bind_to_interface(socket());
    raw_ = socket_option(socket(), SOL_SOCKET, SO_TYPE) == SOCK_RAW;
    if (::bind(socket(), local.get(), local.size) < 0 ||
        ::connect(socket(), peer.get(), peer.size) < 0) {
      throw socket_error("address an ICMP socket");
    }
    block_for_at_most(socket(), kTick);
    note_method("icmp_socket", raw_ ? "raw" : "unprivileged");
  }

 private:
  // The two versions' echo headers differ only in their type.
  void number_probe(uint64_t number) override {
    header_.type = v6_ ? ICMP6_ECHO_REQUEST : ICMP_ECHO;
    header_.un.echo.sequence = htons(static_cast<uint16_t>(number));
    header_.checksum = 0;
    std::memcpy(probe_.data(), &header_, sizeof header_);
    // The kernel fills in the checksum for every other kind of socket.
    if (!raw_ || v6_) return;
    header_.checksum = internet_checksum();
    std::memcpy(probe_.data(), &header_, sizeof header_);
  }

  uint16_t internet_checksum() const {
    uint32_t sum = 0;
    for (size_t i = 0; i < probe_.size(); ++i) {
      sum += std::to_integer<uint32_t>(probe_[i]) << (i % 2 == 0 ? 8 : 0);
    }
    while (sum > UINT16_MAX) sum = (sum & UINT16_MAX) + (sum >> 16);
    return htons(static_cast<uint16_t>(~sum));
  }

  bool is_reply(std::span<const std::byte> received) const override {
    if (received.size() < probe_.size()) return false;
    // A raw IPv4 socket puts the IP header first, and any raw socket sees others' replies too.
    icmphdr reply{};
    std::memcpy(&reply, received.last(probe_.size()).data(), sizeof reply);
    return reply.type == (v6_ ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY) &&
           reply.un.echo.sequence == header_.un.echo.sequence &&
           (!raw_ || reply.un.echo.id == header_.un.echo.id);
  }

  bool v6_ = false;
  bool raw_ = false;
  icmphdr header_{.un = {.echo = {.id = static_cast<uint16_t>(random_word())}}};
};

}  // namespace

Descriptor open_icmp_socket(int family) {
  const int protocol = family == AF_INET6 ? int{IPPROTO_ICMPV6} : int{IPPROTO_ICMP};
  for (const int type : {SOCK_DGRAM, SOCK_RAW}) {
    Descriptor socket(::socket(family, type | SOCK_CLOEXEC, protocol));
    if (socket) return socket;
  }
  throw failure(
      "this user may not send ICMP echoes; allow it with sysctl net.ipv4.ping_group_range='0 "
      "2147483647', give the agent CAP_NET_RAW, or use --protocol udp");
}

std::unique_ptr<Task> make_udp_pinger(FlowSetup setup) {
  return std::make_unique<UdpPinger>(std::move(setup));
}

std::unique_ptr<Task> make_udp_echo(FlowSetup setup) {
  return std::make_unique<UdpEcho>(std::move(setup));
}

std::unique_ptr<Task> make_icmp_pinger(FlowSetup setup) {
  return std::make_unique<IcmpPinger>(std::move(setup));
}

}  // namespace lockstep
