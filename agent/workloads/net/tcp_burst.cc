#include <netinet/tcp.h>

#include "agent/core/buffer.h"
#include "agent/workloads/net/flow_task.h"

namespace lockstep {
namespace {

// The light bandwidth probe of a watch. The probes beside it say when its path fails.
class BurstEnd : public FlowTask {
 public:
  explicit BurstEnd(FlowSetup setup) : FlowTask(std::move(setup)) {
    set_socket_option(socket(), IPPROTO_TCP, TCP_NODELAY, 1);
  }

 protected:
  // Each gives false once the clock has stopped or the flow has broken.
  bool send_all(size_t bytes) {
    return move_all(bytes, [&](size_t left) {
      return ::send(socket(), room_.bytes().data(), left, MSG_NOSIGNAL);
    });
  }
  bool receive_all(size_t bytes) {
    return move_all(bytes, [&](size_t left) {
      return ::recv(socket(), room_.bytes().data(), left, MSG_TRUNC);
    });
  }

  Buffer room_{block()};

 private:
  template <typename Move>
  bool move_all(size_t left, const Move& move) {
    while (left > 0 && on_clock(monotonic_now())) {
      const ssize_t result = move(left);
      if (result == 0 || (result < 0 && errno != EAGAIN && errno != EINTR)) return false;
      left -= std::max<ssize_t>(result, 0);
    }
    return left == 0;
  }
};

class BurstSender final : public BurstEnd {
 public:
  explicit BurstSender(FlowSetup setup) : BurstEnd(std::move(setup)) {
    if (!paced()) throw unsound_order("a bandwidth probe with no rate");
    fill_with_noise(room_.bytes());
  }

 private:
  // A block that took long is sent again, since a busy CPU or one lost packet could explain it.
  static constexpr Nanos kPlainlyQuick = 10ms;
  static constexpr int kMostTries = 3;

  void exchange() override {
    const Nanos first(setup_.end.first_due_ns());
    Nanos usual = kPlainlyQuick;
    for (double turn = 0; on_clock(monotonic_now()); ++turn) {
      if (due_at(turn) + first < monotonic_now() - 1s) continue;
      if (!setup_.worker.sleep_until(std::min(due_at(turn) + first, due_at(HUGE_VAL)))) return;
      Nanos best = Nanos::max();
      for (int tries = 0; tries < kMostTries && best > 2 * usual; ++tries) {
        const Instant began = monotonic_now();
        if (!send_all(block()) || !receive_all(1)) return;
        best = std::min(best, monotonic_now() - began);
      }
      usual = std::max(best, kPlainlyQuick);
      pb::BurstTime time;
      time.set_peer(setup_.end.peer());
      time.set_took_ns(best.count());
      setup_.tell(pack(time));
    }
  }
};

class BurstReceiver final : public BurstEnd {
 public:
  using BurstEnd::BurstEnd;

 private:
  void exchange() override {
    while (receive_all(block()) && send_all(1)) {
    }
  }
};

}  // namespace

std::unique_ptr<Task> make_burst_sender(FlowSetup setup) {
  return std::make_unique<BurstSender>(std::move(setup));
}

std::unique_ptr<Task> make_burst_receiver(FlowSetup setup) {
  return std::make_unique<BurstReceiver>(std::move(setup));
}

}  // namespace lockstep
