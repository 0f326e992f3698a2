#include "controller/service/run_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <ctime>
#include <optional>
#include <tuple>

#include "common/child_process.h"
#include "common/descriptor.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"
#include "common/version.h"
#include "controller/events/run_event.h"
#include "controller/model/run_status.h"
#include "controller/report/run_progress.h"
#include "controller/run/live_outputs.h"
#include "controller/run/live_state.h"
#include "controller/run/plan_spec.h"
#include "controller/run/run_plan.h"
#include "controller/service/admission.h"
#include "controller/service/journal.h"
#include "controller/session/interrupt.h"

namespace lockstep {
namespace {

// The child's descriptors. It sends LiveStates on the line, whose end tells it to stop.
constexpr int kOrderDescriptor = 3;
constexpr int kLineDescriptor = 4;
constexpr int kLockDescriptor = 5;
// A file in memory, for a result that the disk will not take.
constexpr int kRescueDescriptor = 6;
// A message of one byte, which is no LiveState.
constexpr char kHeartbeat = 0;

constexpr size_t kLongestLiveState = 128 * kKiB;
constexpr size_t kMostHostsInSeries = 64;
constexpr int kMostLiveEvents = 16;
constexpr ptrdiff_t kMostHostsOfAnEvent = 64;
constexpr Nanos kLiveStateEvery = 200ms;
constexpr int kSupervisorPollMs = 100;
// After this, a run that was told to stop is killed, and its agents clear up by themselves.
constexpr Nanos kStoppingPatience = 60s;

DescriptorPair make_line() {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "start", "a run");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// Whether a process has neither spoken nor computed for too long. Its own thread speaks whenever it
// waits for anything but a frozen disk.
class FreezeWatch {
 public:
  FreezeWatch(pid_t process, Nanos patience) : patience_(patience) {
    ::clock_getcpuclockid(process, &cpu_clock_);
  }

  void hear() { quiet_ = 0ns; }

  // Called after each quiet poll. They are counted, since this process may have been paused too.
  bool is_frozen() {
    timespec used{};
    ::clock_gettime(cpu_clock_, &used);
    const Nanos cpu = std::chrono::seconds(used.tv_sec) + Nanos(used.tv_nsec);
    // The libraries' idle threads use far less.
    if (quiet_ == 0ns || cpu - cpu_when_quiet_ > patience_ / 50) {
      quiet_ = 0ns;
      cpu_when_quiet_ = cpu;
    }
    quiet_ += std::chrono::milliseconds(kSupervisorPollMs);
    return quiet_ > patience_;
  }

 private:
  Nanos patience_;
  clockid_t cpu_clock_ = CLOCK_MONOTONIC;
  Nanos quiet_{0};
  Nanos cpu_when_quiet_{0};
};

// By then its agents have given up on it too.
Nanos patience_with(const pb::RunOrder& order) {
  Settings settings(plan_options());
  const auto& options = order.submission().plan().options();
  if (options.contains("silence-timeout"))
    settings.set("silence-timeout", options.at("silence-timeout"));
  return std::max<Nanos>(2 * settings.duration("silence-timeout"), 5s);
}

// If even this fails, the service has gone, and there is nobody left to tell.
void hand_over(const pb::Result& result) {
  std::ignore = result.SerializeToFileDescriptor(kRescueDescriptor);
}

ExitStatus run_order(const pb::RunOrder& order) {
  Settings site(site_options());
  for (const auto& [name, value] : order.options()) site.set(name, value);
  const Admitted admitted =
      admit(order.submission(), site, {order.hosts().begin(), order.hosts().end()});
  const Options options = run_options();
  Settings flags(options);
  flags.set("json", order.result_path());
  if (!order.submission().title().empty()) flags.set("title", order.submission().title());

  const Plan outline = outline_of(admitted.plan.agenda);
  RunProgress progress(outline);
  const Instant began = monotonic_now();
  Instant due = began;
  Frontend frontend{.has_own_text = true, .opening = opening_of_order(order)};
  frontend.service_fleet = &admitted.fleet;
  frontend.rescue = hand_over;
  frontend.stop_wanted = [beat_at = std::make_shared<std::atomic<Instant>>()] {
    if (const Instant now = monotonic_now(); now > beat_at->load()) {
      *beat_at = now + kLiveStateEvery;
      ::send(kLineDescriptor, &kHeartbeat, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    return interrupted() || wait_readable(kLineDescriptor, 0);
  };
  pb::LiveState events;
  frontend.watchers.on_event = [&](const RunEvent& event) {
    if (events.events_size() == kMostLiveEvents) events.mutable_events()->DeleteSubrange(0, 1);
    *events.add_events() =
        make_event(event.kind, event.text, order.run_id(),
                   {event.hosts.begin(),
                    event.hosts.begin() + std::min(std::ssize(event.hosts), kMostHostsOfAnEvent)});
    events.set_events_raised(events.events_raised() + 1);
    due = began;
  };
  frontend.watchers.on_activity = [&](const Activity& activity) {
    progress.follow(activity);
    if (monotonic_now() < due) return;
    due = monotonic_now() + kLiveStateEvery;
    pb::LiveState live = live_state_of(activity);
    live.MergeFrom(events);
    live.set_progress(progress.share());
    live.set_elapsed_s(to_seconds(monotonic_now() - began));
    // A service that is busy misses this one; the run never waits for it.
    const std::string bytes = live.SerializeAsString();
    ::send(kLineDescriptor, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  };
  // Apart from the run's flags, so that a series that cannot be written fails no run.
  Settings series_flags(options);
  series_flags.set("series", order.series_path());
  LiveOutputs series(series_flags);
  frontend.watchers = frontend.watchers + series.watchers();
  frontend.watchers.wants_host_rows =
      order.submission().series_by_host() || admitted.fleet.hosts.size() <= kMostHostsInSeries;
  const ExitStatus status = run_plan(order.submission().plan(), flags, frontend);
  try {
    series.finish(false);
  } catch (const Error& error) {
    log_event(error.what());
  }
  return status;
}

}  // namespace

pb::Result opening_of_order(const pb::RunOrder& order) {
  const pb::Submission& submission = order.submission();
  pb::Result result;
  result.set_format(1);
  result.set_run_id(order.run_id());
  result.set_version(release_version());
  result.set_started(utc_text(std::chrono::system_clock::now()));
  for (const std::string& word : submission.command()) result.add_command(printable(word));
  for (const auto& [name, value] : submission.labels())
    (*result.mutable_labels())[name] = printable(value);
  if (const std::string title = title_of(submission); !title.empty())
    result.set_title(printable(title));
  *result.mutable_plan() = submission.plan();
  result.add_notes("Submitted by " + order.owner() + ".");
  return result;
}

RunEnding supervise_run(const pb::RunOrder& order, int lock, const std::atomic<bool>& stop,
                        const std::function<void(const pb::LiveState&)>& on_live) {
  const Descriptor text(checked(::memfd_create("order", MFD_CLOEXEC), "start", "a run"));
  write_all(text.get(), order.SerializeAsString(), "a run's order");
  ::lseek(text.get(), 0, SEEK_SET);
  const Descriptor nowhere(checked(::open("/dev/null", O_RDWR | O_CLOEXEC), "open", "/dev/null"));
  const Descriptor rescue(checked(::memfd_create("result", MFD_CLOEXEC), "start", "a run"));
  const Nanos patience = patience_with(order);
  DescriptorPair line = make_line();
  // Read once: after an upgrade has replaced the file, the link no longer gives its name.
  static const std::string kProgram = own_executable();
  ChildProcess child({kProgram, kRunProcessCommand}, {{STDIN_FILENO, nowhere.get()},
                                                      {STDOUT_FILENO, nowhere.get()},
                                                      {kOrderDescriptor, text.get()},
                                                      {kLineDescriptor, line.second.get()},
                                                      {kLockDescriptor, lock},
                                                      {kRescueDescriptor, rescue.get()}});
  line.second.reset();
  std::string buffer(kLongestLiveState, '\0');
  Instant kill_at = Instant::max();
  FreezeWatch watch(child.pid(), patience);
  RunEnding ending;
  while (monotonic_now() < kill_at) {
    if (stop && kill_at == Instant::max()) {
      ::shutdown(line.first.get(), SHUT_WR);
      kill_at = monotonic_now() + kStoppingPatience;
    }
    if (!wait_readable(line.first.get(), kSupervisorPollMs)) {
      if (!watch.is_frozen()) continue;
      child.signal(SIGKILL);
      ending.error = "the run's process was frozen for " + format_duration(patience) +
                     ", and was ended; check the server's memory and the disk of its state";
      break;
    }
    watch.hear();
    const ssize_t length = ::recv(line.first.get(), buffer.data(), buffer.size(), 0);
    if (length == 0 || (length < 0 && errno != EINTR)) break;
    pb::LiveState live;
    if (length > 1 && live.ParseFromArray(buffer.data(), static_cast<int>(length))) on_live(live);
  }
  ending.wait_status = child.wait_until(monotonic_now() + 5s).value_or(SIGKILL);
  if (ending.error.empty()) {
    ending.error =
        "the run's process " + describe_exit(*ending.wait_status) + "; see the service's log";
  }
  ::lseek(rescue.get(), 0, SEEK_SET);
  if (pb::Result result; result.ParseFromFileDescriptor(rescue.get()) && result.format() > 0)
    ending.unsaved = std::move(result);
  return ending;
}

ExitStatus carry_out_order() {
  pb::RunOrder order;
  if (!order.ParseFromFileDescriptor(kOrderDescriptor) || order.run_id().empty()) {
    throw bad_input("this command is for the service's own use; see 'lockstep serve --help'");
  }
  catch_interrupts();
  try {
    return run_order(order);
  } catch (const Error& error) {
    pb::Result result = opening_of_order(order);
    set_status(result, RunStatus::kFailed);
    result.add_errors()->set_message(printable(error.what()));
    hand_over(result);
    return error.status();
  }
}

}  // namespace lockstep
