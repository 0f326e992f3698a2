// RDMA bandwidth and round trips. A stream is counted by its completions, each of which says that
// the peer's adapter has the data.

#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sched.h>

#include <atomic>

#include "agent/workloads/net/flow_task.h"
#include "agent/workloads/net/rdma_link.h"
#include "common/units.h"

namespace lockstep {
namespace {

using Verb = pb::NetJob::Rdma;

class RdmaEnd : public FlowTask {
 public:
  explicit RdmaEnd(FlowSetup setup) : FlowTask(std::move(setup)) {
    fill_with_noise(link_.outbox());
    set_socket_option(socket(), IPPROTO_TCP, TCP_NODELAY, 1);
    try {
      meet_peer();
      note_method("rdma_mtu", std::to_string(link_.path_mtu()));
      note_method("rdma_partition", fmt::format("{:#06x}", link_.partition_key()));
    } catch (const Error& error) {
      // This pair has no path, and the others are still measured.
      unconnected_ = error;
      ::shutdown(socket(), SHUT_WR);
    }
  }

 protected:
  virtual void move_data() = 0;

  const Verb& settings() const { return job().rdma(); }

  // For a turn of the loop, from `before` to `now`, that had nothing to do. A brief spin keeps
  // small messages flowing.
  void idle(Instant before, Instant now, Instant busy_at, Nanos limit) {
    constexpr Nanos kLongestSpin = 20us;
    check_peer(now);
    if (job().poll()) return;
    if (now - busy_at >= kLongestSpin || paced()) {
      link_.await_completion(limit);
    } else {
      spun_ += now - before;
    }
  }

  // The adapter goes on trying for seconds after the peer's process has died.
  void check_peer(Instant now) {
    if (now - checked_at_ < kTick) return;
    checked_at_ = now;
    char unused = 0;
    const ssize_t result = ::recv(socket(), &unused, 1, MSG_DONTWAIT);
    if (result == 0 || (result < 0 && errno == ECONNRESET)) throw failure("the peer hung up");
  }

  RdmaLink link_{
      job().rdma(), block(),
      setup_.end.role() == pb::NetJob::RDMA_STREAM || setup_.end.role() == pb::NetJob::RDMA_SERVE};

 private:
  static constexpr Nanos kMeetingLimit = 20s;
  // Hardware gives up before this, and soft-RoCE never does.
  static constexpr Nanos kTrialLimit = 5s;

  void exchange() final {
    if (unconnected_) throw Error(*unconnected_);
    move_data();
  }

  void meet_peer() {
    pb::RdmaEndpoint peer;
    if (!peer.ParseFromString(trade(link_.endpoint().SerializeAsString()))) {
      throw failure("the peer's queue pairs are malformed");
    }
    link_.connect(peer);
    trade("ready");
    const pb::NetJob::Role role = setup_.end.role();
    if (role == pb::NetJob::RDMA_SERVE || role == pb::NetJob::RDMA_ECHO) return;
    try_path(1);
    const size_t packet = std::min(block(), link_.path_mtu());
    try {
      try_path(packet);
    } catch (const Error&) {
      check_peer(monotonic_now());
      throw Error(ExitStatus::kFailed,
                  fmt::format("RDMA packets that carry {} bytes are dropped, though small ones "
                              "cross; give the hosts and the switches one MTU",
                              fmt::group_digits(packet)),
                  EMSGSIZE);
    }
  }

  void try_path(size_t bytes) {
    give_up_at_ = monotonic_now() + kTrialLimit;
    for (size_t queue = 0; queue < settings().queue_pairs(); ++queue)
      link_.post_trial(queue, bytes);
    for (size_t done = 0; (done += link_.poll().size()) < settings().queue_pairs();) {
      link_.await_completion(kTick);
      stay_patient();
    }
  }

  void stay_patient() {
    setup_.worker.show_life();
    if (monotonic_now() > give_up_at_) throw failure("the peer's RDMA port does not answer");
  }

  std::string trade(const std::string& message) {
    uint32_t size = htonl(message.size());
    const std::string framed = std::string(reinterpret_cast<char*>(&size), sizeof size) + message;
    for (size_t done = 0; done < framed.size(); stay_patient()) {
      done += moved(::send(socket(), &framed[done], framed.size() - done, MSG_NOSIGNAL), "send");
    }
    receive_all({reinterpret_cast<char*>(&size), sizeof size});
    std::string reply(std::min<size_t>(ntohl(size), kMiB), 0);
    receive_all(reply);
    return reply;
  }

  void receive_all(std::span<char> room) {
    for (size_t done = 0; done < room.size(); stay_patient()) {
      const ssize_t result = ::recv(socket(), &room[done], room.size() - done, 0);
      if (result == 0) throw failure("the peer found no RDMA path");
      done += moved(result, "connect queue pairs");
    }
  }

  Instant give_up_at_ = monotonic_now() + kMeetingLimit;
  Instant checked_at_;
  std::optional<Error> unconnected_;
};

class RdmaStreamer final : public RdmaEnd {
 public:
  using RdmaEnd::RdmaEnd;

 private:
  void move_data() override {
    Instant busy_at = setup_.worker.started_at();
    for (Instant now = busy_at; on_clock(now);) {
      const Instant before = now;
      const Instant due = paced() ? due_at(static_cast<double>(posted_)) : now;
      const bool posted = due <= now && post_batch();
      const std::span<const ibv_wc> done = link_.poll();
      now = monotonic_now();
      for (const ibv_wc& completion : done) in_flight_[completion.wr_id] -= batch_;
      if (meter_ != nullptr) {
        meter_->count(done.size() * batch_, done.size() * batch_ * block());
        meter_->mark(now);
      }
      if (!done.empty()) heard(now);
      if (posted || !done.empty()) {
        busy_at = now;
      } else {
        idle(before, now, busy_at, due <= before ? kTick : std::min(kTick, due - now));
      }
    }
  }

  // One batch, to the next queue that has room. A soft adapter does the work inside the call, so
  // filling the queues at once would leave its completions long uncounted.
  bool post_batch() {
    for (size_t tried = 0; tried < in_flight_.size(); ++tried) {
      const size_t queue = std::exchange(turn_, (turn_ + 1) % in_flight_.size());
      if (in_flight_[queue] + batch_ > settings().depth()) continue;
      link_.post(queue, batch_);
      in_flight_[queue] += batch_;
      posted_ += batch_;
      return true;
    }
    return false;
  }

  // A completion for each small message would be the limit.
  size_t batch_size() const {
    const double most = paced() ? setup_.end.ops_per_s() / 100'000 : 128.0 * kKiB / block();
    return std::clamp<size_t>(static_cast<size_t>(std::min(most, settings().depth() / 4.0)), 1,
                              RdmaLink::kMostPostedAtOnce);
  }

  size_t batch_ = batch_size();
  std::vector<size_t> in_flight_ = std::vector<size_t>(settings().queue_pairs());
  size_t turn_ = 0;
  uint64_t posted_ = 0;
};

// The far end of a stream, or of reads. Only sends need anything of it.
class RdmaServer final : public RdmaEnd {
 public:
  using RdmaEnd::RdmaEnd;

 private:
  void move_data() override {
    Instant busy_at;
    for (Instant now = monotonic_now(); keep_waiting();) {
      const std::span<const ibv_wc> done = link_.poll();
      for (const ibv_wc& completion : done) link_.post_receive(completion.wr_id);
      const Instant before = std::exchange(now, monotonic_now());
      if (!done.empty()) {
        busy_at = now;
      } else if (settings().verb() == Verb::SEND) {
        idle(before, now, busy_at, kTick);
      } else {
        link_.await_completion(kTick);
      }
    }
  }
};

// Both ends of a round trip spin. A write makes no completion where it lands, so its arrival is
// seen in its last byte, which an adapter places last.
class RdmaPingEnd : public RdmaEnd {
 public:
  explicit RdmaPingEnd(FlowSetup setup) : RdmaEnd(std::move(setup)) { note_method("wait", "spin"); }

 protected:
  // Both are false if it is time to stop.
  bool send_message() {
    if (!spin_until([this] { return in_flight_ < settings().depth(); })) return false;
    link_.outbox().back() = tag_of(sent_++);
    link_.post(0, 1);
    ++in_flight_;
    return true;
  }

  bool receive_message() {
    const std::byte tag = tag_of(taken_++);
    return spin_until([&] {
      if (settings().verb() != Verb::WRITE) return arrived_ >= taken_;
      return std::atomic_ref(link_.inbox().back()).load(std::memory_order_acquire) == tag;
    });
  }

  // Off the path of the round trip.
  void make_room() {
    if (settings().verb() == Verb::SEND) link_.post_receive(0);
    reap();
  }

 private:
  // Never 0, as the inbox begins, and never the same twice running.
  static std::byte tag_of(uint64_t number) { return static_cast<std::byte>((number % 255) + 1); }

  void reap() {
    for (const ibv_wc& completion : link_.poll()) {
      if (completion.opcode != IBV_WC_RECV) --in_flight_;
      if (completion.opcode == IBV_WC_RECV || completion.opcode == IBV_WC_RDMA_READ) ++arrived_;
    }
  }

  template <typename Condition>
  bool spin_until(const Condition& is_met) {
    constexpr unsigned kSpinsBetweenLooks = 2048;
    for (unsigned spins = 1; !is_met(); ++spins) {
      reap();
      if (spins % kSpinsBetweenLooks != 0) continue;
      if (!keep_waiting()) return false;
      check_peer(monotonic_now());
      // The other end, or a soft adapter, may be waiting for this CPU.
      ::sched_yield();
    }
    return true;
  }

  uint64_t sent_ = 0;
  uint64_t taken_ = 0;
  uint64_t arrived_ = 0;
  size_t in_flight_ = 0;
};

class RdmaPinger final : public RdmaPingEnd {
 public:
  using RdmaPingEnd::RdmaPingEnd;

 private:
  void move_data() override {
    while (await_turn(static_cast<double>(meter_->ops())) || meter_->ops() == 0) {
      const Instant sent_at = monotonic_now();
      if (!send_message() || !receive_message()) break;
      const Instant now = monotonic_now();
      record_round_trip(now, now - sent_at, block());
      make_room();
    }
  }
};

class RdmaEcho final : public RdmaPingEnd {
 public:
  using RdmaPingEnd::RdmaPingEnd;

 private:
  void move_data() override {
    // The next message may be here already, so the clock is seldom read.
    constexpr unsigned kMessagesBetweenLooks = 256;
    for (unsigned echoed = 1; receive_message() && send_message(); ++echoed) {
      make_room();
      if (echoed % kMessagesBetweenLooks == 0 && !keep_waiting()) break;
    }
  }
};

}  // namespace

std::unique_ptr<Task> make_rdma_streamer(FlowSetup setup) {
  return std::make_unique<RdmaStreamer>(std::move(setup));
}

std::unique_ptr<Task> make_rdma_server(FlowSetup setup) {
  return std::make_unique<RdmaServer>(std::move(setup));
}

std::unique_ptr<Task> make_rdma_pinger(FlowSetup setup) {
  return std::make_unique<RdmaPinger>(std::move(setup));
}

std::unique_ptr<Task> make_rdma_echo(FlowSetup setup) {
  return std::make_unique<RdmaEcho>(std::move(setup));
}

}  // namespace lockstep
