#include "controller/frontends/record/tracer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <csignal>
#include <sstream>
#include <thread>

#include "common/child_process.h"
#include "common/descriptor.h"
#include "common/error.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/trace/strace_reader.h"

namespace lockstep {
namespace {

constexpr int kNoStrace = 126;
constexpr std::array kPassedSignals = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};

volatile sig_atomic_t signal_to_pass = 0;

// A terminal sends its signals to the command too.
void note_signal(int number, siginfo_t* origin, void* /*context*/) {
  if (origin->si_code != SI_KERNEL) signal_to_pass = number;
}

std::vector<std::string> strace_words(int output, const std::vector<std::string>& command) {
  // A question mark excuses a call that this architecture lacks. Naming our own descriptor keeps it
  // from the command.
  std::vector<std::string> words = {"strace",
                                    "-f",
                                    "--seccomp-bpf",
                                    "-q",
                                    "-yy",
                                    "-s",
                                    "0",
                                    "-T",
                                    "-ttt",
                                    "-e",
                                    "signal=none",
                                    "-e",
                                    "trace=?" + join(StraceReader::system_calls(), ",?"),
                                    "-o",
                                    fmt::format("/proc/{}/fd/{}", ::getpid(), output),
                                    "--"};
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

// It stays in our process group, so that the command may read the terminal.
ChildProcess start_in_foreground(std::vector<std::string> words) {
  std::vector<char*> arguments;
  std::ranges::transform(words, std::back_inserter(arguments),
                         [](std::string& word) { return word.data(); });
  arguments.push_back(nullptr);
  const pid_t pid = checked(::fork(), "start", "strace");
  if (pid != 0) return ChildProcess(pid);
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_DFL);
  ::execvp(arguments[0], arguments.data());
  ::_exit(kNoStrace);
}

}  // namespace

int run_traced(const std::vector<std::string>& command,
               const std::function<int(std::string_view)>& take) {
  const DescriptorPair pipe = make_pipe();
  ::fcntl(pipe.first.get(), F_SETPIPE_SZ, static_cast<int>(kMiB));
  ::fcntl(pipe.first.get(), F_SETFL, O_NONBLOCK);
  ChildProcess strace = start_in_foreground(strace_words(pipe.second.get(), command));
  struct sigaction action{};
  action.sa_sigaction = note_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int number : kPassedSignals) ::sigaction(number, &action, nullptr);
  std::string text;
  std::string chunk(64 * kKiB, '\0');
  int pid = 0;
  bool has_lines = false;
  for (std::optional<int> status;;) {
    const ssize_t got = ::read(pipe.first.get(), chunk.data(), chunk.size());
    text.append(chunk, 0, std::max<ssize_t>(got, 0));
    size_t start = 0;
    for (size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1)
      pid = take(std::string_view(text).substr(start, end - start));
    has_lines |= start > 0;
    text.erase(0, start);
    if (signal_to_pass != 0 && pid > 0) {
      ::kill(pid, signal_to_pass);
      signal_to_pass = 0;
    }
    if (std::cmp_equal(got, chunk.size())) continue;
    if (status && !has_lines && WIFEXITED(*status) && WEXITSTATUS(*status) == kNoStrace)
      throw bad_input(
          "recording needs the program strace, which is not installed; install the package of that "
          "name");
    if (status) return WIFEXITED(*status) ? WEXITSTATUS(*status) : 128 + WTERMSIG(*status);
    // Waking for every line would slow the command.
    if (!(status = strace.wait_until(monotonic_now()))) std::this_thread::sleep_for(10ms);
  }
}

TracerCost measure_tracer_cost() {
  std::stringstream text;
  run_traced({"dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=1000", "status=none"},
             [&](std::string_view line) {
               text << line << '\n';
               return 0;
             });
  TraceLines lines(text);
  const TracerCost cost = estimate_tracer_cost(lines, 0.5);
  if (cost.within_ns == 0)
    throw bad_input(
        "strace cannot trace programs here; it needs release 5.3 or later, and in a container the "
        "right to use ptrace");
  return cost;
}

}  // namespace lockstep
