#include "agent/workloads/net/flow_task.h"

#include <cstring>
#include <thread>

#include "agent/probes/thread_cpu.h"
#include "agent/workloads/net/reassembly.h"
#include "common/random.h"
#include "common/text.h"

namespace lockstep {

FlowTask::FlowTask(FlowSetup setup)
    : setup_(std::move(setup)), watch_(setup_.port, setup_.end, socket()) {
  if (!setup_.end.lane().empty()) meter_ = &setup_.worker.add_meter(setup_.end.lane());
  report().set_flow(setup_.end.flow());
  block_for_at_most(socket(), kTick);
  reset_on_close(socket());
}

void FlowTask::await_own_turn() {
  const Nanos turn(job().turn_ns());
  if (turn <= 0ns) {
    began_at_ = setup_.worker.started_at();
    ends_at_ = began_at_ + setup_.worker.duration();
    return;
  }
  const Instant due = setup_.worker.named_start() + (turn * setup_.end.turn());
  setup_.worker.sleep_until(due);
  began_at_ = monotonic_now();
  ends_at_ = due + turn;
}

Instant FlowTask::named_end() const {
  return setup_.worker.named_start() + setup_.worker.duration();
}

// The order to stop may reach the peer first, whose hanging up then overtakes it on the way here.
bool FlowTask::stops_after(const Error& error) {
  constexpr Nanos kLongestLagOfAStop = 500ms;
  if (std::ranges::count(std::array{0, EPIPE, ECONNRESET}, error.error_number()) == 0) return false;
  const Instant until = std::min({monotonic_now() + kLongestLagOfAStop, ends_at_, named_end()});
  return !setup_.worker.sleep_until(until) && monotonic_now() < until;
}

void FlowTask::run() {
  await_own_turn();
  const ThreadCpu cpu_before = read_thread_cpu();
  watch_.begin(began_at_);
  try {
    exchange();
    watch_.end(std::min(monotonic_now(), ends_at_), report());
  } catch (const Error& error) {
    const Instant now = monotonic_now();
    // Once its clock has stopped, the peer is free to hang up, even if this end started late.
    const bool is_early = on_clock(now) && now < named_end();
    watch_.end(std::min(now, ends_at_), report());
    if (is_early && !stops_after(error)) {
      report().set_error(printable(error.what()));
      report().set_too_large(error.error_number() == EMSGSIZE);
    }
    // Ending early would close the window that the other flows are measured in.
    setup_.worker.sleep_until(ends_at_);
  }
  constexpr double kFullShare = 0.9;
  if (block() > kLargestWholeDatagram &&
      socket_option(socket(), SOL_SOCKET, SO_TYPE) != SOCK_STREAM)
    report().set_reassembly_full(reassembly_memory_share() > kFullShare);
  const ThreadCpu cpu = read_thread_cpu();
  const double seconds = to_seconds(monotonic_now() - began_at_);
  setup_.outcome.seconds = seconds;
  report().set_cpu_share(to_seconds(std::max(0ns, cpu.running - cpu_before.running - spun_)) /
                         seconds);
  report().set_busy_share(report().cpu_share() +
                          (to_seconds(cpu.waiting - cpu_before.waiting) / seconds));
}

void FlowTask::note_method(const std::string& name, const std::string& how) const {
  setup_.outcome.method[name] = how;
}

bool FlowTask::keep_waiting() {
  constexpr Nanos kFirstExchangeGrace = 3s;
  setup_.worker.show_life();
  const Instant now = monotonic_now();
  const bool in_time = on_clock(now);
  // The next turn must not wait, and an echo outstays its pinger only if that has not hung up.
  if (job().turn_ns() > 0) {
    return in_time || (meter_ == nullptr && now < ends_at_ + kTick && setup_.worker.running(now));
  }
  if (meter_ == nullptr) return setup_.worker.running(now);
  return in_time || (meter_->ops() == 0 && now < ends_at_ + kFirstExchangeGrace);
}

Nanos FlowTask::time_for(double blocks) const {
  return from_seconds(
      std::min(blocks / setup_.end.ops_per_s(), to_seconds(setup_.worker.duration())));
}

bool FlowTask::await_turn(double blocks_done) {
  const Instant now = monotonic_now();
  if (!paced()) return on_clock(now);
  Instant due = due_at(blocks_done);
  // After time off its CPU a UDP sender catches up gently, since a burst would overflow a queue.
  if (setup_.end.role() == pb::NetJob::UDP_SEND) {
    constexpr double kCatchUpSpeed = 1.15;
    constexpr Nanos kLongestBurst = 10ms;
    const double last_sent = blocks_done - std::exchange(blocks_done_, blocks_done);
    earliest_turn_ =
        std::max(earliest_turn_, now - kLongestBurst) + time_for(last_sent / kCatchUpSpeed);
    due = std::max(due, earliest_turn_);
  }
  if (due <= now) return on_clock(now);
  watch_.rest_until(due);
  return setup_.worker.sleep_until(due) && on_clock(monotonic_now());
}

size_t FlowTask::moved(ssize_t result, std::string_view operation) {
  if (result >= 0) return result;
  if (errno == EAGAIN || errno == EINTR) return 0;
  throw socket_error(operation);
}

size_t FlowTask::moved_datagram(ssize_t result, std::string_view operation) const {
  if (result >= 0) return result;
  // A blackhole route gives EINVAL and a prohibiting one EACCES. An address can be missing too.
  constexpr std::array kLackOfRoute = {ENETUNREACH, EHOSTUNREACH, ENETDOWN,      EHOSTDOWN,
                                       ENODEV,      ENONET,       EADDRNOTAVAIL, EACCES};
  // A watch outlives even a firewall that rejects it.
  const bool may_pass = std::ranges::count(kLackOfRoute, errno) > 0 ||
                        (setup_.end.role() >= pb::NetJob::UDP_PING &&
                         (errno == EINVAL || (errno == ECONNREFUSED && job().is_watch())));
  if (!may_pass) return moved(result, operation);
  std::this_thread::sleep_for(1ms);
  return 0;
}

void fill_with_noise(std::span<std::byte> bytes) {
  const uint64_t seed = random_word();
  for (size_t at = 0; at < bytes.size(); at += sizeof seed) {
    const uint64_t word = mix_bits(seed + at);
    std::memcpy(&bytes[at], &word, std::min(sizeof word, bytes.size() - at));
  }
}

}  // namespace lockstep
