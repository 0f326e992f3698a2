#include "agent/runner/runner.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <future>

#include "agent/runner/clear_up.h"
#include "agent/runner/journal.h"
#include "agent/runner/message_pipe.h"
#include "agent/runner/phase.h"
#include "agent/runner/reports.h"
#include "agent/runner/stall_watch.h"
#include "agent/workloads/table.h"
#include "proto/objects.pb.h"

namespace lockstep {
namespace {

// The runner's main thread. Until the end it never touches the target, so that it can always
// report on work that does.
class Runner {
 public:
  Runner(const Permissions& permissions, const std::string& journal_path)
      : journal_(journal_path), context_(permissions, [this](const pb::Report& report) {
          // Keys never reach a disk.
          if (report.has_duty() && !report.duty().undo().Is<pb::ObjectKeys>())
            journal_.record(report.duty());
          pipe_.send(report);
        }) {}

  void serve() {
    for (pb::Command command; next_command(command) && !command.has_end();) {
      try {
        obey(command);
      } catch (const std::exception& error) {
        pipe_.send(failure_report(error));
      }
    }
    end_run();
  }

 private:
  bool next_command(pb::Command& command) {
    while (busy_) {
      const Instant now = monotonic_now();
      if (now >= next_progress_at_) send_progress(now);
      if (pipe_.wait(next_progress_at_ - now)) break;
    }
    return pipe_.receive(command);
  }

  void obey(const pb::Command& command) {
    switch (command.kind_case()) {
      case pb::Command::kHello:
        if (busy_) throw bad_input("Hello came in the middle of a run");
        context_.set_run_id(command.hello().run_id());
        progress_interval_ =
            std::clamp<Nanos>(Nanos(command.hello().progress_interval_ns()), 50ms, 10s);
        break;
      case pb::Command::kDuty:
        context_.update(command.duty());
        if (command.duty().undo().Is<pb::ObjectKeys>())
          answer_query(command.duty().undo(), context_);
        break;
      case pb::Command::kQuery:
        begin(nullptr, [this, query = command.query()](pb::Report& reply) {
          *reply.mutable_answer() = answer_query(query, context_);
        });
        break;
      case pb::Command::kPrepare:
        begin(std::make_unique<Phase>(context_, command.prepare()), [this](pb::Report& reply) {
          pb::Records& records = *reply.mutable_records() = phase_->execute();
          // The watch cannot tell which of several groups stalled.
          if (records.groups_size() == 1)
            records.mutable_groups(0)->set_longest_stall_ns(stall_watch_.take_longest().count());
        });
        break;
      case pb::Command::kStart:
        stall_watch_.take_longest();
        phase().start(instant_from_ns(command.start().start_at_ns()));
        break;
      case pb::Command::kStop:
        phase().stop(command.stop().only_stonewalls());
        break;
      case pb::Command::kNote:
        phase().hear(command.note());
        break;
      case pb::Command::kCollect:
        phase().collect();
        break;
      default:
        throw bad_input("the agent got a command that it doesn't know");
    }
  }

  Phase& phase() {
    if (!phase_) throw bad_input("a phase must begin with Prepare");
    return *phase_;
  }

  // Runs a query or a phase on a thread of its own, and sends its reply.
  void begin(std::unique_ptr<Phase> phase, std::function<void(pb::Report&)> produce) {
    if (busy_) throw bad_input("a request came before the last one was answered");
    if (work_.valid()) work_.wait();
    phase_ = std::move(phase);
    context_.show_life();
    next_progress_at_ = monotonic_now() + progress_interval_;
    const auto work = [this, fill = std::move(produce)] {
      pb::Report reply;
      try {
        fill(reply);
      } catch (const Cancelled&) {
        reply.Clear();
      } catch (const std::exception& error) {
        reply = failure_report(error);
      }
      busy_ = false;
      if (reply.kind_case() != pb::Report::KIND_NOT_SET) pipe_.send(reply);
    };
    try {
      busy_ = true;
      work_ = std::async(std::launch::async, work);
    } catch (const std::system_error&) {
      busy_ = false;
      throw;
    }
  }

  void send_progress(Instant now) {
    pb::Report report;
    pb::Progress& progress = *report.mutable_progress();
    const Instant alive_at = phase_ ? phase_->sample(progress) : context_.alive_at();
    progress.set_now_at_ns(to_ns(now));
    progress.set_stalled_ns(stall_watch_.observe(alive_at, now).count());
    pipe_.send(report);
    next_progress_at_ = now + progress_interval_;
  }

  void end_run() {
    // Tells the agent that this process is not frozen.
    pb::Report alive;
    alive.mutable_progress();
    pipe_.send(alive);
    if (phase_) phase_->cancel();
    clear_up(context_, work_, journal_);
  }

  MessagePipe pipe_{Descriptor(kRunnerSocket)};
  Journal journal_;
  RunContext context_;
  StallWatch stall_watch_{context_};
  Nanos progress_interval_ = 1s;
  Instant next_progress_at_;
  std::unique_ptr<Phase> phase_;
  std::atomic<bool> busy_ = false;
  std::future<void> work_;
};

}  // namespace

void serve_as_runner(const Permissions& permissions, const std::string& journal_path) {
  ::prctl(PR_SET_NAME, "lockstep-runner");
  checked(::fcntl(kRunnerSocket, F_SETFD, FD_CLOEXEC), "find the agent's socket");
  // A service manager signals every process at once, and the runner must live to clear up.
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGXFSZ}) std::signal(number, SIG_IGN);
  Runner runner(permissions, journal_path);
  runner.serve();
  // No destructors: they would wait for a worker that may be stuck.
  std::_Exit(0);
}

}  // namespace lockstep
