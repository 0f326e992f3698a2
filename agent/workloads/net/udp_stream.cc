// UDP bandwidth. One system call moves many messages, and with offload one message holds many
// datagrams, which the kernel or the network card splits and joins.

#include <endian.h>
#include <netinet/udp.h>

#include <cstring>

#include "agent/core/buffer.h"
#include "agent/workloads/net/arrivals.h"
#include "agent/workloads/net/flow_task.h"
#include "agent/workloads/net/greeting.h"

namespace lockstep {
namespace {

constexpr size_t kMessagesPerCall = 16;
constexpr size_t kMostSegments = 64;
constexpr size_t kMostMessageBytes = 65507;

// The start of every datagram, little-endian.
struct DatagramStamp {
  uint64_t number;
  uint64_t sent_at_ns;
};

class UdpSender final : public FlowTask {
 public:
  explicit UdpSender(FlowSetup setup) : FlowTask(std::move(setup)) {
    // A paced flow sends a quarter of a millisecond's worth at a time, so that it is smooth.
    const double most = kMessagesPerCall * kMostSegments;
    const auto burst =
        static_cast<size_t>(paced() ? std::clamp(setup_.end.ops_per_s() / 4000, 1.0, most) : most);
    const bool offloaded = job().offload() && enable_segmentation();
    segments_ = offloaded ? std::min({burst, kMostSegments, kMostMessageBytes / block()}) : 1;
    messages_ = std::min(burst / segments_, paced() || !offloaded ? kMessagesPerCall : 4);
    note_method("send_offload", offloaded ? "yes" : "no");
    fill_with_noise(payload_.bytes());
    for (size_t i = 0; i < messages_; ++i) {
      parts_[i] = {&payload_.bytes()[i * segments_ * block()], segments_ * block()};
      headers_[i].msg_hdr = {.msg_iov = &parts_[i], .msg_iovlen = 1};
    }
  }

 private:
  bool fits_path() const {
    const bool v6 = SocketAddress::local_of(socket()).family() == AF_INET6;
    const int room = v6 ? socket_option(socket(), SOL_IPV6, IPV6_MTU) - 48
                        : socket_option(socket(), SOL_IP, IP_MTU) - 28;
    return static_cast<int>(block()) <= room;
  }

  // A datagram that needs fragmenting cannot be a segment.
  bool enable_segmentation() const {
    return fits_path() &&
           try_socket_option(socket(), SOL_UDP, UDP_SEGMENT, static_cast<int>(block()));
  }

  void exchange() override {
    uint64_t sent = 0;
    while (await_turn(static_cast<double>(sent))) {
      const uint64_t now_ns = htole64(to_ns(monotonic_now()));
      for (size_t i = 0; i < messages_ * segments_; ++i) {
        const DatagramStamp stamp{htole64(sent + i), now_ns};
        std::memcpy(&payload_.bytes()[i * block()], &stamp, sizeof stamp);
      }
      sent += send_messages() * segments_;
    }
    report().set_sent(sent);
  }

  size_t send_messages() {
    const int result = ::sendmmsg(socket(), headers_.data(), messages_, 0);
    // This host's firewall or queue dropped it, which is loss like any other.
    if (result < 0 && was_dropped_here(errno)) return 1;
    // Segments that no longer fit the path are an invalid argument to older kernels.
    if (result < 0 && errno == EINVAL && segments_ > 1 && !fits_path()) errno = EMSGSIZE;
    return moved_datagram(result, segments_ > 1 ? "send with offload (see --no-offload)" : "send");
  }

  size_t segments_ = 1;
  size_t messages_ = 1;
  Buffer payload_{kMessagesPerCall * std::min(kMostMessageBytes, kMostSegments* block())};
  std::array<iovec, kMessagesPerCall> parts_{};
  std::array<mmsghdr, kMessagesPerCall> headers_{};
};

class UdpReceiver final : public FlowTask {
 public:
  explicit UdpReceiver(FlowSetup setup)
      : FlowTask(std::move(setup)),
        offloaded_(job().offload() && try_socket_option(socket(), SOL_UDP, UDP_GRO, 1)) {
    set_socket_option(socket(), SOL_SOCKET, SO_TIMESTAMPNS, 1);
    set_socket_option(socket(), SOL_SOCKET, SO_RXQ_OVFL, 1);
    note_method("receive_offload", offloaded_ ? "yes" : "no");
    for (size_t i = 0; i < kMessagesPerCall; ++i) {
      parts_[i] = {&room_.bytes()[i * slot_bytes_], slot_bytes_};
    }
  }

 private:
  struct alignas(cmsghdr) Control {
    std::array<char, 128> bytes;
  };

  void exchange() override {
    Instant heard_at = setup_.worker.started_at();
    Instant now = heard_at;
    while (on_clock(now)) {
      for (size_t i = 0; i < kMessagesPerCall; ++i) {
        headers_[i].msg_hdr = {.msg_iov = &parts_[i],
                               .msg_iovlen = 1,
                               .msg_control = &controls_[i],
                               .msg_controllen = sizeof(Control)};
      }
      const int flags = MSG_WAITFORONE | receive_flags();
      const size_t count = moved_datagram(
          ::recvmmsg(socket(), headers_.data(), kMessagesPerCall, flags, nullptr), "receive");
      now = monotonic_now();
      for (size_t i = 0; i < count; ++i) count_message(headers_[i]);
      if (count > 0) {
        heard_at = now;
        heard(now);
      }
      meter_->mark(now);
    }
    arrivals_.fill(report());
    report().set_fell_silent(now - heard_at > 500ms);
  }

  void count_message(mmsghdr& message) {
    const auto* data = static_cast<const char*>(message.msg_hdr.msg_iov->iov_base);
    const size_t size = message.msg_len;
    if (size == 0 || size % block() != 0) return;
    if (size == kGreetingBytes && looks_like_greeting({data, size})) return;
    Arrivals::Datagram datagram;
    uint64_t arrived_at_ns = 0;
    for (cmsghdr* header = CMSG_FIRSTHDR(&message.msg_hdr); header != nullptr;
         header = CMSG_NXTHDR(&message.msg_hdr, header)) {
      if (header->cmsg_level != SOL_SOCKET) continue;
      if (header->cmsg_type == SO_RXQ_OVFL) {
        std::memcpy(&datagram.drops, CMSG_DATA(header), sizeof datagram.drops);
      } else if (header->cmsg_type == SCM_TIMESTAMPNS) {
        timespec at{};
        std::memcpy(&at, CMSG_DATA(header), sizeof at);
        arrived_at_ns = (at.tv_sec * 1'000'000'000) + at.tv_nsec;
      }
    }
    for (size_t at = 0; at < size; at += block()) {
      DatagramStamp stamp{};
      std::memcpy(&stamp, data + at, sizeof stamp);
      datagram.number = le64toh(stamp.number);
      arrivals_.add(datagram);
      if (at == 0) arrivals_.add_transit(arrived_at_ns - le64toh(stamp.sent_at_ns));
    }
    meter_->count(size / block(), size);
  }

  bool offloaded_;
  Arrivals arrivals_{offloaded_ ? kMostSegments : 1};
  // Receive offload may join datagrams across a gap, so every stamp must be read.
  size_t slot_bytes_ = offloaded_ ? size_t{1} << 16 : std::max(block(), kGreetingBytes);
  Buffer room_{kMessagesPerCall * slot_bytes_};
  std::array<iovec, kMessagesPerCall> parts_{};
  std::array<Control, kMessagesPerCall> controls_{};
  std::array<mmsghdr, kMessagesPerCall> headers_{};
};

}  // namespace

std::unique_ptr<Task> make_udp_sender(FlowSetup setup) {
  return std::make_unique<UdpSender>(std::move(setup));
}

std::unique_ptr<Task> make_udp_receiver(FlowSetup setup) {
  return std::make_unique<UdpReceiver>(std::move(setup));
}

}  // namespace lockstep
