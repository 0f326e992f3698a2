#include "tests/sim/model_agent.h"

#include "agent/core/progress_log.h"

namespace lockstep::sim {
namespace {

constexpr size_t kOperationsInAJob = 60;
// Small enough that the log must thin itself.
constexpr size_t kModelLogCapacity = 32;
constexpr Nanos kModelProgressInterval = 2s;

// A report of the kind that `choose` selects, with nothing in it.
template <typename Choose>
pb::Report bare(Choose choose) {
  pb::Report report;
  std::invoke(choose, report);
  return report;
}

}  // namespace

void ModelAgent::doom(Mishap mishap, uint64_t after_commands) {
  fate_ = mishap;
  commands_until_fate_ = after_commands;
}

void ModelAgent::receive(const pb::Command& command) {
  if (fate_ != Mishap::kNone && commands_until_fate_-- == 0) {
    if (world_.one_in(2)) {
      strike();
    } else {
      world_.after(world_.between(0ms, 200ms), [this] { strike(); });
    }
  }
  if (command.has_end()) told_to_end_ = true;
  if (command.has_hello()) {
    reply(bare(&pb::Report::mutable_welcome));
  } else if (command.has_ping()) {
    pb::Report report;
    report.mutable_pong()->set_token(command.ping().token());
    report.mutable_pong()->set_now_at_ns(to_ns(clock_.reading_at(world_.now())));
    reply(report);
  } else if (suffered_ != Mishap::kFrozenRunner) {
    obey(command);
  }
}

void ModelAgent::obey(const pb::Command& command) {
  if (command.has_prepare()) {
    prepare(command.prepare());
  } else if (command.has_start()) {
    const Instant named = clock_.truth_at(instant_from_ns(command.start().start_at_ns()));
    if (request_.duration_ns() > 0) stop_at_ = named + Nanos(request_.duration_ns());
    work_for(named - world_.now() + world_.between(0us, 100us), [this] {
      history_.started_at = world_.now();
      operate();
    });
  } else if (command.has_stop()) {
    stop_at_ = Instant::min();
  } else if (command.has_collect()) {
    history_.told_to_collect_at = world_.now();
    work_for(world_.between(0ms, 50ms), [this] {
      busy_ = false;
      reply(record());
    });
  } else if (command.has_end()) {
    busy_ = false;
    reply(bare(&pb::Report::mutable_ended));
  }
}

void ModelAgent::strike() {
  if (fate_ == Mishap::kCrash) send_(std::nullopt);
  if (fate_ == Mishap::kError) reply(bare(&pb::Report::mutable_failure));
  suffered_ = fate_;
  struck_at_ = world_.now();
}

void ModelAgent::reply(const pb::Report& report) {
  if (suffered_ != Mishap::kCrash && suffered_ != Mishap::kFreeze) send_(report);
}

void ModelAgent::work_for(Nanos time, std::function<void()> step) {
  world_.after(time, [this, later = std::move(step)] {
    if (suffered_ == Mishap::kNone && !told_to_end_) later();
  });
}

void ModelAgent::report_progress(uint64_t phase) {
  if (!busy_ || phase != phase_ || suffered_ == Mishap::kFrozenRunner) return;
  pb::Report report;
  const Nanos stalled = suffered_ == Mishap::kStall ? world_.now() - struck_at_ : 0ns;
  report.mutable_progress()->set_stalled_ns(stalled.count());
  reply(report);
  world_.after(kModelProgressInterval, [this, phase] { report_progress(phase); });
}

void ModelAgent::prepare(const pb::Prepare& request) {
  request_ = request.groups(0);
  history_ = {};
  stop_at_ = Instant::max();
  usual_operation_ = world_.between(10ms, 30ms);
  busy_ = true;
  report_progress(++phase_);
  // A slow host takes longer than any of the coordinator's limits, but shows that it is alive.
  work_for(world_.between(0s, world_.one_in(20) ? 25s : 300ms), [this] {
    history_.ready_at = world_.now();
    pb::Report report;
    report.mutable_ready()->set_workers(1);
    reply(report);
  });
}

void ModelAgent::operate() {
  const bool out_of_work =
      request_.duration_ns() == 0 && history_.completions.size() == kOperationsInAJob;
  if (out_of_work || world_.now() >= stop_at_) {
    history_.stopped_at = world_.now();
    if (request_.stonewall()) reply(bare(&pb::Report::mutable_finished));
    reply(bare(&pb::Report::mutable_stopped));
    return;
  }
  const Nanos pause = world_.one_in(200) ? world_.between(0ms, 500ms) : 0ns;
  work_for(world_.between(usual_operation_ / 2, usual_operation_ * 2) + pause, [this] {
    history_.completions.push_back(world_.now());
    operate();
  });
}

pb::Report ModelAgent::record() const {
  const Instant start = clock_.reading_at(history_.started_at.value());
  ProgressLog log(kModelLogCapacity);
  ProgressLog::Entry totals{.at = start};
  for (const Instant completion : history_.completions) {
    totals = {clock_.reading_at(completion), totals.ops + 1, totals.bytes + kBlockBytes};
    if (totals.at >= log.due_at()) log.append(totals);
  }
  pb::Report report;
  pb::Track& track = *report.mutable_records()->add_groups()->add_lanes()->add_tracks();
  track.set_start_at_ns(to_ns(start));
  track.set_end_at_ns(to_ns(clock_.reading_at(history_.stopped_at.value())));
  log.fill(track, start, totals);
  return report;
}

}  // namespace lockstep::sim
