// TCP bandwidth. By default no payload is copied: the sender lends the kernel the pages of a file
// in memory, and the receiver has the kernel discard what arrives.

#include <netinet/tcp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "agent/core/buffer.h"
#include "agent/probes/netlink.h"
#include "agent/workloads/net/flow_task.h"
#include "common/units.h"

namespace lockstep {
namespace {

class TcpSender final : public FlowTask {
 public:
  explicit TcpSender(FlowSetup setup) : FlowTask(std::move(setup)), piece_(piece_bytes()) {
    const std::span<std::byte> bytes = payload_.bytes();
    fill_with_noise(bytes);
    if (!job().copy() && piece_ >= kLeastLentBytes) {
      file_ = Descriptor(checked(::memfd_create("lockstep-net", MFD_CLOEXEC), "make a buffer"));
      write_all(file_.get(), {reinterpret_cast<const char*>(bytes.data()), piece_}, "a buffer");
    }
    if (paced()) set_socket_option(socket(), IPPROTO_TCP, TCP_NODELAY, 1);
    note_method("send", file_ ? "sendfile" : "send");
    std::array<char, 32> name{};
    socklen_t size = name.size() - 1;
    ::getsockopt(socket(), IPPROTO_TCP, TCP_CONGESTION, name.data(), &size);
    note_method("congestion", name.data());
  }

 private:
  static constexpr size_t kTcpInfoBytes = 256;
  // Below this, copying is cheaper than lending pages.
  static constexpr size_t kLeastLentBytes = 16 * kKiB;

  // A paced stream sends a millisecond's worth at a time, so that it is smooth.
  size_t piece_bytes() const {
    if (!paced()) return block();
    const auto whole = static_cast<double>(block());
    return static_cast<size_t>(std::clamp(setup_.end.ops_per_s() * whole / 1000, 1.0, whole));
  }

  void exchange() override {
    uint64_t sent = 0;
    while (await_turn(static_cast<double>(sent) / static_cast<double>(block()))) {
      auto offset = static_cast<off_t>(sent % piece_);
      const size_t left = piece_ - offset;
      sent += moved(file_ ? ::sendfile(socket(), file_.get(), &offset, left)
                          : ::send(socket(), &payload_.bytes()[offset], left, MSG_NOSIGNAL),
                    "send");
    }
    std::string& state = setup_.outcome.connection.after = std::string(kTcpInfoBytes, 0);
    socklen_t size = state.size();
    if (::getsockopt(socket(), IPPROTO_TCP, TCP_INFO, state.data(), &size) < 0) return;
    const auto info = value_in<tcp_info>(state);
    report().set_retransmits(info.tcpi_total_retrans);
    const size_t segment = std::clamp<size_t>(info.tcpi_snd_mss, 1, paced() ? piece_ : SIZE_MAX);
    report().set_segments((sent + segment - 1) / segment);
  }

  size_t piece_;
  Buffer payload_{piece_};
  Descriptor file_;
};

class TcpReceiver final : public FlowTask {
 public:
  explicit TcpReceiver(FlowSetup setup) : FlowTask(std::move(setup)) {
    note_method("receive", job().copy() ? "recv" : "discard");
    if (lingers_) note_method("wait", "spin briefly, then sleep");
  }

 private:
  void exchange() override {
    uint64_t total = 0;
    for (Instant now = monotonic_now(); on_clock(now);) {
      const ssize_t result = lingers_ ? receive_lingering(now) : receive(receive_flags());
      if (result == 0) throw failure("the sender hung up");
      const size_t size = moved(result, "receive");
      now = monotonic_now();
      if (meter_ == nullptr) continue;
      if (size > 0) heard(now);
      total += size;
      meter_->count((total / block()) - meter_->ops(), size);
      meter_->mark(now);
    }
  }

  ssize_t receive(int flags) {
    const std::span<std::byte> room = room_.bytes();
    return ::recv(socket(), room.data(), room.size(), flags | (job().copy() ? 0 : MSG_TRUNC));
  }

  // A receiver that copies nothing would sleep after every segment, and waking it costs a fast
  // stream a third of its rate. So it looks again for a moment, and seldom where that is in vain.
  ssize_t receive_lingering(Instant began) {
    constexpr Nanos kLongestSpin = 50us;
    constexpr unsigned kMostSleeps = 256;
    if (sleeps_left_ > 0) {
      --sleeps_left_;
      return receive(0);
    }
    for (Instant now = began; now - began < kLongestSpin;) {
      const ssize_t result = receive(MSG_DONTWAIT);
      if (result >= 0 || errno != EAGAIN) {
        if (now > began) next_sleeps_ = 1;
        return result;
      }
      ::sched_yield();
      const Instant before = std::exchange(now, monotonic_now());
      // A longer turn means that the yield gave the CPU away.
      if (now - before < kLongestSpin) spun_ += now - before;
    }
    sleeps_left_ = std::exchange(next_sleeps_, std::min(2 * next_sleeps_, kMostSleeps));
    return receive(0);
  }

  const bool lingers_ = !job().copy() && !job().poll() && !paced();
  unsigned sleeps_left_ = 0;
  unsigned next_sleeps_ = 1;
  Buffer room_{job().copy() ? std::max<size_t>(block(), 128 * kKiB) : kMiB};
};

}  // namespace

std::unique_ptr<Task> make_tcp_sender(FlowSetup setup) {
  return std::make_unique<TcpSender>(std::move(setup));
}

std::unique_ptr<Task> make_tcp_receiver(FlowSetup setup) {
  return std::make_unique<TcpReceiver>(std::move(setup));
}

}  // namespace lockstep
