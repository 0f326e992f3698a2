#include "agent/workloads/net/flow_task.h"

#include <cstring>

#include "common/random.h"
#include "common/text.h"

namespace lockstep {

FlowTask::FlowTask(FlowSetup setup) : setup_(std::move(setup)), cpu_before_(read_thread_cpu()) {
  if (!setup_.end.lane().empty()) meter_ = &setup_.worker.add_meter(setup_.end.lane());
  report().set_flow(setup_.end.flow());
  block_for_at_most(socket(), kTick);
  reset_on_close(socket());
}

void FlowTask::run() {
  const Instant start = setup_.worker.started_at();
  ends_at_ = start + setup_.worker.duration();
  cpu_before_ = read_thread_cpu();
  try {
    exchange();
  } catch (const Error& error) {
    // Once the clock has stopped, the peer is free to hang up.
    if (on_clock(monotonic_now())) report().set_error(printable(error.what()));
    // Ending early would close the window that the other flows are measured in.
    setup_.worker.sleep_until(ends_at_);
  }
  const ThreadCpu cpu = read_thread_cpu();
  const double seconds = to_seconds(monotonic_now() - start);
  report().set_cpu_share(to_seconds(std::max(0ns, cpu.running - cpu_before_.running - spun_)) /
                         seconds);
  report().set_busy_share(report().cpu_share() +
                          (to_seconds(cpu.waiting - cpu_before_.waiting) / seconds));
}

void FlowTask::note_method(const std::string& name, const std::string& how) const {
  setup_.outcome.method[name] = how;
}

bool FlowTask::keep_waiting() {
  constexpr Nanos kFirstExchangeGrace = 3s;
  setup_.worker.show_life();
  const Instant now = monotonic_now();
  if (meter_ == nullptr) return setup_.worker.running(now);
  return on_clock(now) || (meter_->ops() == 0 && now < ends_at_ + kFirstExchangeGrace);
}

bool FlowTask::await_turn(double blocks_done) {
  const Instant now = monotonic_now();
  if (!paced()) return on_clock(now);
  const auto time_for = [this](double blocks) {
    return from_seconds(
        std::min(blocks / setup_.end.ops_per_s(), to_seconds(setup_.worker.duration())));
  };
  Instant due = setup_.worker.started_at() + time_for(blocks_done);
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
  return setup_.worker.sleep_until(due) && on_clock(monotonic_now());
}

size_t FlowTask::moved(ssize_t result, std::string_view operation) {
  if (result >= 0) return result;
  if (errno == EAGAIN || errno == EINTR) return 0;
  throw socket_error(operation);
}

void fill_with_noise(std::span<std::byte> bytes) {
  const uint64_t seed = random_word();
  for (size_t at = 0; at < bytes.size(); at += sizeof seed) {
    const uint64_t word = mix_bits(seed + at);
    std::memcpy(&bytes[at], &word, std::min(sizeof word, bytes.size() - at));
  }
}

}  // namespace lockstep
