// Round trips on a fixed schedule, which neither loss nor delay holds up.

#include <cstring>

#include "agent/workloads/net/flow_task.h"
#include "agent/workloads/net/greeting.h"
#include "common/random.h"

namespace lockstep {
namespace {

class UdpWatcher final : public FlowTask {
 public:
  explicit UdpWatcher(FlowSetup setup) : FlowTask(std::move(setup)) {
    if (!paced()) throw unsound_order("a watch with no rate");
    fill_with_noise(probe_);
    if (setup_.end.has_unanswered_call())
      peer_addresses_ = SocketAddress::resolve(setup_.end.unanswered_call().address());
  }

 private:
  static constexpr Nanos kLostAfter = 1s;
  static constexpr size_t kMostInFlight = 2048;
  static constexpr Instant kAnswered = Instant::max();

  void exchange() override {
    // Flows take their turns at different moments, so that they do not queue behind each other.
    const double all_turns = setup_.end.ops_per_s() * to_seconds(setup_.worker.duration());
    double turn = std::min(1.0, all_turns / 4) * static_cast<double>(random_word() % 1000) / 1000;
    for (Instant now = monotonic_now(); on_clock(now); now = monotonic_now()) {
      // After an absence, replies that have long been here would read as slow or lost.
      if (now - looked_at_ > kLostAfter / 4) settled_ = sent_;
      looked_at_ = now;
      if (due_at(turn) <= now) send_probe();
      while (due_at(turn) <= now) ++turn;
      if (await_input(prober_ ? prober_->socket() : socket(),
                      std::min(kTick, due_at(turn) - now))) {
        receive_reply();
      } else {
        give_up_overdue(now);
      }
      meter_->mark(monotonic_now());
    }
    ::send(socket(), probe_.data(), 0, 0);
  }

  Instant& sent_at(uint64_t number) { return sent_at_[number % kMostInFlight]; }

  void send_probe() {
    if (sent_ - settled_ == kMostInFlight) give_up_overdue(Instant::max() - 1ns);
    std::memcpy(probe_.data(), &sent_, sizeof sent_);
    sent_at(sent_++) = monotonic_now();
    if (setup_.end.has_unanswered_call()) return probe_data_port();
    // What this host's firewall or queue drops is loss like any other.
    if (::send(socket(), probe_.data(), probe_.size(), MSG_DONTWAIT) < 0 &&
        !was_dropped_here(errno)) {
      moved_datagram(-1, "send");
    }
  }

  void probe_data_port() {
    const pb::DialFlows::Call& call = setup_.end.unanswered_call();
    for (size_t place = 0; !prober_ && place < peer_addresses_.size(); ++place) {
      try {
        prober_.emplace(setup_.port, peer_addresses_[place].with_port(call.port()), call.host());
      } catch (const Error&) {
        // There is still no route, so this probe is lost.
        continue;
      }
    }
    std::array<char, kProbeBytes> room{};
    if (prober_) prober_->send(sent_ - 1, room);
  }

  std::optional<uint64_t> number_of_reply() {
    if (prober_) return prober_->receive();
    uint64_t number = 0;
    const size_t size = moved_datagram(
        ::recv(socket(), &number, sizeof number, MSG_DONTWAIT | MSG_TRUNC), "receive");
    return size == block() ? std::optional(number) : std::nullopt;
  }

  void receive_reply() {
    const uint64_t number = number_of_reply().value_or(UINT64_MAX);
    const Instant now = monotonic_now();
    if (number < settled_ || number >= sent_) return;
    if (sent_at(number) == kAnswered || now - looked_at_ > kLostAfter / 4) return;
    meter_->record(now, now - std::exchange(sent_at(number), kAnswered), block());
    heard(now);
    report().set_received(report().received() + 1);
    report().set_expected(report().expected() + 1);
  }

  void give_up_overdue(Instant now) {
    for (; settled_ < sent_; ++settled_) {
      if (sent_at(settled_) == kAnswered) continue;
      if (now - sent_at(settled_) < kLostAfter) return;
      meter_->count(0, block());
      report().set_expected(report().expected() + 1);
    }
  }

  std::vector<std::byte> probe_ = std::vector<std::byte>(block());
  std::vector<Instant> sent_at_ = std::vector<Instant>(kMostInFlight);
  uint64_t sent_ = 0;
  // Probes before this one are answered or given up.
  uint64_t settled_ = 0;
  std::vector<SocketAddress> peer_addresses_;
  std::optional<Prober> prober_;
  Instant looked_at_;
};

}  // namespace

std::unique_ptr<Task> make_udp_watcher(FlowSetup setup) {
  return std::make_unique<UdpWatcher>(std::move(setup));
}

}  // namespace lockstep
