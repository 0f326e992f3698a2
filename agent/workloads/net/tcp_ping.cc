// TCP round trips: a whole message goes one way before its echo starts back.

#include <netinet/tcp.h>

#include "agent/core/buffer.h"
#include "agent/workloads/net/flow_task.h"

namespace lockstep {
namespace {

class TcpPingEnd : public FlowTask {
 public:
  explicit TcpPingEnd(FlowSetup setup) : FlowTask(std::move(setup)) {
    set_socket_option(socket(), IPPROTO_TCP, TCP_NODELAY, 1);
    fill_with_noise(message_.bytes());
  }

 protected:
  // Both are false if it is time to stop.
  bool send_message() {
    for (size_t done = 0;;) {
      done +=
          moved(::send(socket(), &message_.bytes()[done], block() - done, MSG_NOSIGNAL), "send");
      if (done == block()) return true;
      if (!keep_waiting()) return false;
    }
  }

  bool receive_message() {
    for (size_t done = 0;;) {
      const ssize_t result =
          ::recv(socket(), &message_.bytes()[done], block() - done, receive_flags());
      // The pinger hangs up when it is done.
      if (result == 0 && meter_ == nullptr) return false;
      if (result == 0) throw failure("the peer hung up");
      done += moved(result, "receive");
      if (done == block()) return true;
      if (!keep_waiting()) return false;
    }
  }

 private:
  Buffer message_{block()};
};

class TcpPinger final : public TcpPingEnd {
 public:
  using TcpPingEnd::TcpPingEnd;

 private:
  void exchange() override {
    while (await_turn(static_cast<double>(meter_->ops())) || meter_->ops() == 0) {
      const Instant sent_at = monotonic_now();
      if (!send_message() || !receive_message()) break;
      const Instant now = monotonic_now();
      record_round_trip(now, now - sent_at, block());
    }
    ::shutdown(socket(), SHUT_WR);
  }
};

class TcpEcho final : public TcpPingEnd {
 public:
  using TcpPingEnd::TcpPingEnd;

 private:
  void exchange() override {
    while (receive_message() && send_message() && keep_waiting()) {
    }
  }
};

}  // namespace

std::unique_ptr<Task> make_tcp_pinger(FlowSetup setup) {
  return std::make_unique<TcpPinger>(std::move(setup));
}

std::unique_ptr<Task> make_tcp_echo(FlowSetup setup) {
  return std::make_unique<TcpEcho>(std::move(setup));
}

}  // namespace lockstep
