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
  void exchange() override {
    while (await_turn(static_cast<double>(meter_->ops())) || meter_->ops() == 0) {
      if (!cycle()) break;
    }
    if (meter_->ops() > 0) report().set_teardown_ns(teardown_.percentile(0.5));
  }

  bool cycle() {
    const Descriptor connection(::socket(peer_.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!connection) throw socket_error("open a socket");
    block_for_at_most(connection.get(), kTick);
    setup_.port.bind_to_interface(connection.get());
    reset_on_close(connection.get());
    bind_source(connection.get(), local_.get(), local_.size);

    const Instant began_at = monotonic_now();
    const auto connect = [&] {
      return ::connect(connection.get(), peer_.get(), peer_.size) == 0 || errno == EISCONN;
    };
    if (!persist("connect", connect)) return false;
    const Instant connected_at = monotonic_now();
    if (!greet(connection.get())) return false;

    const Instant closing_at = monotonic_now();
    ::shutdown(connection.get(), SHUT_WR);
    char unused = 0;
    const auto await_reset = [&] {
      return ::recv(connection.get(), &unused, 1, 0) >= 0 || errno != EAGAIN;
    };
    if (!persist("close", await_reset)) return false;
    const Instant now = monotonic_now();
    teardown_.add((now - closing_at).count());
    record_round_trip(now, connected_at - began_at, 0);
    return true;
  }

  // Repeats a call that times out each tick. False if it is time to stop.
  template <typename Call>
  bool persist(std::string_view operation, const Call& succeeds) {
    while (!succeeds()) {
      if (errno != EINPROGRESS && errno != EALREADY) moved(-1, operation);
      if (!keep_waiting()) return false;
    }
    return true;
  }

  bool greet(int connection) {
    moved(::send(connection, call_bytes_.data(), call_bytes_.size(), MSG_NOSIGNAL),
          "greet the peer");
    GreetingBytes answer{};
    const auto receive = [&] {
      return ::recv(connection, answer.data(), answer.size(), MSG_WAITALL) >= 0;
    };
    if (!persist("greet the peer", receive)) return false;
    if (parse_greeting({answer.data(), answer.size()}, setup_.port.settings().token()) !=
        call_.answer()) {
      throw failure("what answered is not an agent of this run");
    }
    return true;
  }

  SocketAddress local_ = SocketAddress::local_of(socket()).without_port();
  SocketAddress peer_ = SocketAddress::peer_of(socket());
  Greeting call_{Greeting::Kind::kCall, setup_.end.peer(), kProbeFlow};
  GreetingBytes call_bytes_ = write_greeting(call_, setup_.port.settings().token());
  Histogram teardown_;
};

}  // namespace

std::unique_ptr<Task> make_connector(FlowSetup setup) {
  return std::make_unique<Connector>(std::move(setup));
}

}  // namespace lockstep
