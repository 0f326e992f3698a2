// TCP set-up and tear-down, against the peer's data port.
//
// Each connection is greeted and answered before the next, so the peer's backlog cannot overflow.
// The peer meets our FIN with a reset, so neither end keeps a port in TIME_WAIT.

#include "agent/workloads/net/flow_task.h"
#include "agent/workloads/net/greeting.h"

namespace lockstep {
namespace {

class Connector final : public FlowTask {
 public:
  using FlowTask::FlowTask;

 private:
  // Long enough for a lost SYN to be sent again twice.
  static constexpr Nanos kConnectLimit = 4s;

  void exchange() override {
    while (await_turn(static_cast<double>(meter_->ops())) || meter_->ops() == 0) cycle();
    report().set_teardown_ns(teardown_.percentile(0.5));
  }

  void cycle() {
    const Descriptor connection(::socket(peer_.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!connection) throw socket_error("open a socket");
    block_for_at_most(connection.get(), kConnectLimit);
    reset_on_close(connection.get());
    bind_source(connection.get(), local_.get(), local_.size);

    const Instant began_at = monotonic_now();
    if (::connect(connection.get(), peer_.get(), peer_.size) < 0) {
      throw socket_error("connect", errno == EINPROGRESS ? ETIMEDOUT : errno);
    }
    const Instant connected_at = monotonic_now();
    greet(connection.get());

    const Instant closing_at = monotonic_now();
    ::shutdown(connection.get(), SHUT_WR);
    char unused = 0;
    ::recv(connection.get(), &unused, 1, 0);
    const Instant now = monotonic_now();
    teardown_.add((now - closing_at).count());
    meter_->record(now, connected_at - began_at, 0);
  }

  void greet(int connection) const {
    GreetingBytes answer{};
    if (::send(connection, call_bytes_.data(), call_bytes_.size(), MSG_NOSIGNAL) < 0 ||
        ::recv(connection, answer.data(), answer.size(), MSG_WAITALL) < 0) {
      throw socket_error("greet the peer", errno == EAGAIN ? ETIMEDOUT : errno);
    }
    if (parse_greeting({answer.data(), answer.size()}, setup_.port.token()) != call_.answer()) {
      throw failure("what answered is not an agent of this run");
    }
  }

  SocketAddress local_ = SocketAddress::local_of(socket()).without_port();
  SocketAddress peer_ = SocketAddress::peer_of(socket());
  Greeting call_{Greeting::Kind::kCall, setup_.end.peer(), kProbeFlow};
  GreetingBytes call_bytes_ = write_greeting(call_, setup_.port.token());
  Histogram teardown_;
};

}  // namespace

std::unique_ptr<Task> make_connector(FlowSetup setup) {
  return std::make_unique<Connector>(std::move(setup));
}

}  // namespace lockstep
