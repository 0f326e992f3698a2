#include "controller/frontends/record/tracer.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "common/child_process.h"
#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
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

std::vector<std::string> strace_words(const std::string& output,
                                      const std::vector<std::string>& command) {
  // A question mark excuses a call that this architecture lacks.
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
                                    output,
                                    "--"};
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

// strace's first line begins with its number.
void pass_signal_on(const std::string& output) {
  pid_t command = 0;
  if (signal_to_pass == 0 || !(std::ifstream(output) >> command) || command <= 0) return;
  ::kill(command, signal_to_pass);
  signal_to_pass = 0;
}

// Of a process that has ended, and has not been reaped.
TracedRun times_of(pid_t pid) {
  // From the state on: user, system, and its children's user time.
  constexpr size_t kUserField = 11;
  const std::string line = read_kernel_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const std::vector<std::string> fields = split_words(line.substr(line.rfind(')') + 1));
  if (fields.size() < kUserField + 3) return {};
  const auto ns_in = [&](size_t field) {
    return 1e9 * std::stod(fields[kUserField + field]) /
           static_cast<double>(::sysconf(_SC_CLK_TCK));
  };
  TracedRun run{.user_ns = ns_in(2), .tracer_ns = ns_in(0) + ns_in(1)};
  double running_ns = 0;
  std::ifstream(fmt::format("/proc/{}/schedstat", pid)) >> running_ns >> run.tracer_wait_ns;
  return run;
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

TracedRun run_traced(const std::vector<std::string>& command, const std::string& output) {
  const Instant began = monotonic_now();
  ChildProcess strace = start_in_foreground(strace_words(output, command));
  struct sigaction action{};
  action.sa_sigaction = note_signal;
  action.sa_flags = SA_SIGINFO;
  for (const int number : kPassedSignals) ::sigaction(number, &action, nullptr);
  for (siginfo_t ended{}; ::waitid(P_PID, strace.pid(), &ended, WEXITED | WNOWAIT | WNOHANG) == 0 &&
                          ended.si_pid == 0;) {
    pass_signal_on(output);
    std::this_thread::sleep_for(20ms);
  }
  TracedRun run = times_of(strace.pid());
  run.wall_ns = static_cast<double>((monotonic_now() - began).count());
  const int status = strace.wait_until(Instant::max()).value_or(0);
  run.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  if (run.status == kNoStrace && std::filesystem::is_empty(output))
    throw bad_input(
        "recording needs the program strace, which is not installed; install the package of that "
        "name");
  return run;
}

}  // namespace lockstep
