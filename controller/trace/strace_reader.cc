#include "controller/trace/strace_reader.h"

#include <fmt/format.h>
#include <algorithm>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr std::string_view kUnfinished = "<unfinished ...>";
// The end of a channel may come of any close or exit, so the last of those stands for it.
constexpr const char* kAnyClose = "close";
constexpr size_t kMostChannels = 10'000;
constexpr size_t kSignalsInAGeneration = 50'000;
constexpr size_t kMostLiveThreads = 10'000;
constexpr size_t kLinesToFindADuration = 100;
constexpr int64_t kDayNs = 86'400'000'000'000;

enum class Waiting : uint8_t {
  kSpawns,
  kReaps,
  kReceives,
  kSends,
  kFutex,
  kPolls,
  kSleeps,
  kExecutes,
  kExits
};

const std::map<std::string, Waiting, std::less<>>& waiting_calls() {
  static const auto kCalls = [] {
    std::map<std::string, Waiting, std::less<>> all;
    for (const auto& [waiting, names] :
         std::map<Waiting, const char*>{{Waiting::kSpawns, "clone clone3 fork vfork"},
                                        {Waiting::kReaps, "wait4 waitid"},
                                        {Waiting::kReceives, "read readv recvfrom recvmsg"},
                                        {Waiting::kSends, "write writev sendto sendmsg"},
                                        {Waiting::kFutex, "futex"},
                                        {Waiting::kPolls,
                                         "poll ppoll select pselect6 epoll_wait epoll_pwait "
                                         "rt_sigsuspend rt_sigtimedwait pause accept accept4"},
                                        {Waiting::kSleeps, "nanosleep clock_nanosleep"},
                                        {Waiting::kExecutes, "execve execveat"},
                                        {Waiting::kExits, "exit exit_group"}}) {
      for (const std::string& name : split_words(names)) all.emplace(name, waiting);
    }
    return all;
  }();
  return kCalls;
}

std::optional<Waiting> waiting_of(const StraceCall& call) {
  const auto found = waiting_calls().find(call.name);
  return found == waiting_calls().end() ? std::nullopt : std::optional(found->second);
}

// The same text for both ends of one direction of a pipe or a socket. Empty for a file.
std::string channel_of(const StraceCall& call, bool receives) {
  std::string shown = annotation_of(call.argument(0));
  if (shown.empty() || shown.starts_with('/')) return "";
  const size_t arrow = shown.find("->");
  if (arrow == std::string::npos) return shown;
  const size_t start = shown.find('[') + 1;
  const std::string own = shown.substr(start, arrow - start);
  const std::string peer =
      shown.substr(arrow + 2, std::min(shown.find(','), shown.size() - 1) - arrow - 2);
  return receives ? peer + ">" + own : own + ">" + peer;
}

// Processes have memory of their own at the same addresses.
std::string futex_key(const TracedProcess& process, uint64_t address) {
  return fmt::format("futex {} {}", fmt::ptr(&process), address);
}

bool waits_on_futex(const StraceCall& call) { return call.argument(1).starts_with("FUTEX_WAIT"); }

}  // namespace

std::vector<std::string> StraceReader::system_calls() {
  std::vector<std::string> names = TracedFiles::system_calls();
  for (const auto& [name, waiting] : waiting_calls()) names.push_back(name);
  return names;
}

void StraceReader::take(std::string_view text) {
  StraceLine line = split_strace_line(text);
  if (line.time_ns) {
    int64_t time_ns =
        line.is_relative ? std::min(now_ns_ + *line.time_ns, INT64_MAX / 2) : *line.time_ns;
    // A time of day begins again at midnight.
    if (time_ns < kDayNs && now_ns_ - time_ns > kDayNs / 2)
      time_ns += (now_ns_ - time_ns + (kDayNs / 2)) / kDayNs * kDayNs;
    now_ns_ = time_ns;
  }
  const std::string_view body = line.body;
  if (body.starts_with("---") || body.starts_with("strace:") || body.starts_with("[ Process"))
    return;
  const bool resumes = body.starts_with("<... ");
  Thread& thread = thread_of(line.pid, resumes);
  if (body.starts_with("+++")) {
    if (body.starts_with("+++ superseded")) return;
    if (thread.unfinished.empty()) thread.clock.enter(now_ns_);
    return end_thread(line.pid);
  }
  // Without -T, a call's time cannot be told from what follows it.
  const int64_t took_ns = line.took_ns.value_or(0);
  if (resumes) {
    const std::string whole = thread.unfinished + std::string(body.substr(body.find('>') + 1));
    thread.clock.leave(took_ns);
    leave(thread, StraceCall(whole));
    return thread.unfinished.clear();
  }
  const bool is_unfinished = body.ends_with(kUnfinished) || body.ends_with("<detached ...>");
  const StraceCall call(is_unfinished ? body.substr(0, body.rfind('<')) : body);
  if (call.name.empty() || (call.result.empty() && !is_unfinished))
    throw bad_input(
        "the line is cut short, or is none of strace's; make the trace again with 'lockstep "
        "record'");
  thread.clock.enter(now_ns_);
  enter(thread, call);
  thread.unfinished = is_unfinished ? body.substr(0, body.rfind('<')) : "";
  if (is_unfinished) return;
  thread.clock.leave(took_ns);
  leave(thread, call);
}

StraceReader::Thread& StraceReader::thread_of(uint64_t& pid, bool resumes) {
  // On standard error, a line names its thread only while there are several.
  if (pid == 0 && !threads_.empty()) pid = threads_.begin()->first;
  if (const auto known = threads_.find(pid); known != threads_.end()) return known->second;
  Thread* parent = nullptr;
  for (auto& [number, other] : threads_) {
    if (other.spawning &&
        (parent == nullptr || other.clock.entered_ns() < parent->clock.entered_ns()))
      parent = &other;
  }
  if (threads_.contains(0) && (resumes || parent == nullptr)) {
    auto first = threads_.extract(0);
    first.key() = pid;
    return threads_.insert(std::move(first)).position->second;
  }
  return start_thread(pid, parent,
                      StraceCall(parent == nullptr ? std::string_view() : parent->unfinished));
}

StraceReader::Thread& StraceReader::start_thread(uint64_t pid, Thread* parent,
                                                 const StraceCall& clone) {
  if (threads_.size() == kMostLiveThreads)
    throw bad_input(fmt::format("over {} threads run at once, the limit; record a smaller job",
                                kMostLiveThreads));
  const int64_t born_ns = parent == nullptr ? now_ns_ : parent->clock.entered_ns();
  Thread& thread =
      threads_.emplace(pid, Thread{ThreadClock(++started_, cost_, sink_, born_ns)}).first->second;
  if (parent == nullptr) {
    thread.process = std::make_shared<TracedProcess>(TracedProcess{.directory = directory_});
    return thread;
  }
  thread.process = clone.mentions("CLONE_FILES")
                       ? parent->process
                       : std::make_shared<TracedProcess>(*parent->process);
  thread.ends_with_process = clone.mentions("CLONE_THREAD");
  if (const auto address = clone.labelled(clone.name == "clone3" ? "child_tid=" : "child_tidptr="))
    thread.join_key = futex_key(*thread.process, *address);
  if (const auto signal = std::exchange(parent->spawning, std::nullopt))
    thread.clock.await(*signal);
  return thread;
}

void StraceReader::end_thread(uint64_t pid) {
  Thread& thread = threads_.at(pid);
  TracedFiles::let_go(std::move(thread.closing), thread.clock);
  if (thread.process.use_count() == 1) TracedFiles::close_all(*thread.process, thread.clock, false);
  const Signal signal = thread.clock.exit(!thread.ends_with_process);
  post(fmt::format("exit {}", pid), signal);
  post(kAnyClose, signal);
  if (!thread.join_key.empty()) post(thread.join_key, signal);
  threads_.erase(pid);
}

// Whoever is woken may return first, so a signal dates from its call's start.
void StraceReader::enter(Thread& thread, const StraceCall& call) {
  if (call.name == "close") thread.closing = TracedFiles::detach(*thread.process, call.argument(0));
  const std::optional<Waiting> waiting = waiting_of(call);
  if (waiting == Waiting::kSpawns) thread.spawning = thread.clock.signal();
  if (waiting == Waiting::kExits) thread.ends_with_process = false;
  if (threads_.size() == 1) return;
  if (waiting == Waiting::kFutex && !waits_on_futex(call))
    post(futex_key(*thread.process, leading_number(call.argument(0)).value_or(0)),
         thread.clock.signal());
  if (waiting != Waiting::kSends && call.name != "close") return;
  const std::string channel = channel_of(call, false);
  if (channel.empty()) return;
  if (call.name == "close") return post(kAnyClose, thread.clock.signal());
  channels_[channel].begin_write(thread.clock.signal());
}

void StraceReader::end_transfer(Thread& thread, const StraceCall& call, bool receives,
                                uint64_t bytes) {
  const std::string name = channel_of(call, receives);
  if (name.empty()) return;
  if (receives && bytes == 0) return await(thread, kAnyClose);
  if (channels_.size() > kMostChannels) channels_.clear();
  TracedChannel& channel = channels_[name];
  if (const auto signal = receives ? channel.end_read(bytes) : channel.end_write(bytes)) {
    thread.clock.drop_blocked_time();
    thread.clock.await(*signal);
  }
  if (receives && threads_.size() > 1) channel.note_room(thread.clock.signal());
}

void StraceReader::leave(Thread& thread, const StraceCall& call) {
  TracedFiles::let_go(std::move(thread.closing), thread.clock);
  files_.take(call, *thread.process, thread.clock);
  const std::optional<Waiting> waiting = waiting_of(call);
  const std::optional<uint64_t> returned = call.returned();
  if (!waiting) return;
  const bool timed_out = call.mentions("(Timeout)") || call.mentions("ETIMEDOUT") ||
                         (waiting == Waiting::kPolls && returned == 0);
  if (!timed_out && waiting != Waiting::kExecutes && waiting != Waiting::kSleeps)
    thread.clock.note_blocked();
  if (!returned) {
    thread.spawning.reset();
  } else if (waiting == Waiting::kSpawns) {
    if (thread.spawning && !threads_.contains(*returned)) start_thread(*returned, &thread, call);
    thread.spawning.reset();
  } else if (waiting == Waiting::kReaps) {
    const uint64_t pid = call.name == "waitid" ? call.labelled("si_pid=").value_or(0) : *returned;
    // With -qq, no line says that it has ended.
    if (pid != 0 && threads_.contains(pid) && &threads_.at(pid) != &thread &&
        call.mentions("EXITED"))
      end_thread(pid);
    await(thread, fmt::format("exit {}", pid));
  } else if (waiting == Waiting::kReceives || waiting == Waiting::kSends) {
    end_transfer(thread, call, waiting == Waiting::kReceives, *returned);
  } else if (waiting == Waiting::kFutex && waits_on_futex(call)) {
    await(thread, futex_key(*thread.process, leading_number(call.argument(0)).value_or(0)));
  } else if (waiting == Waiting::kExecutes) {
    TracedFiles::close_all(*thread.process, thread.clock, true);
  }
}

void StraceReader::post(const std::string& key, const Signal& signal) {
  if (signals_[0].size() == kSignalsInAGeneration) signals_[1] = std::exchange(signals_[0], {});
  signals_[0][key] = signal;
}

void StraceReader::await(Thread& thread, const std::string& key) {
  for (const auto& generation : signals_) {
    const auto found = generation.find(key);
    if (found == generation.end()) continue;
    return thread.clock.await(found->second);
  }
}

void read_strace_text(TraceLines& lines, const std::vector<std::string>& roots, PathTable& paths,
                      TraceSink& sink) {
  bool has_durations = false;
  while (const auto line = lines.number() < kLinesToFindADuration ? lines.next() : std::nullopt)
    has_durations |= split_strace_line(*line).took_ns.has_value();
  lines.rewind();
  sink.begin(has_durations);
  // Without -y, nothing says where the program began.
  StraceReader reader(roots, roots.empty() ? "/working-directory" : roots[0], 1, paths, sink);
  while (const auto line = lines.next()) {
    if (lines.is_unterminated() && !line->ends_with("+++"))
      throw bad_input("the trace is cut short in the middle of a line; copy or make it again");
    reader.take(*line);
  }
  reader.finish();
}

}  // namespace lockstep
