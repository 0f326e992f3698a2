#include "common/child_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <thread>

#include "common/descriptor.h"
#include "common/error.h"

namespace lockstep {

ChildProcess::ChildProcess(const std::vector<std::string>& arguments,
                           const std::map<int, int>& descriptors) {
  // Copies above every number that the child will use, so that no dup2 overwrites a later source.
  const int first_free = descriptors.empty() ? 3 : std::max(3, descriptors.rbegin()->first + 1);
  std::map<int, Descriptor> sources;
  for (const auto& [theirs, ours] : descriptors) {
    sources[theirs] =
        Descriptor(checked(::fcntl(ours, F_DUPFD_CLOEXEC, first_free), "start", arguments[0]));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [theirs, source] : sources) {
    posix_spawn_file_actions_adddup2(&actions, source.get(), theirs);
  }
  // Not every library opens its descriptors close-on-exec.
  posix_spawn_file_actions_addclosefrom_np(&actions, first_free);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  // Not a full set: before 2.24, glibc ends the child at a signal that it cannot reset.
  for (int number = 1; number <= SIGSYS; ++number) {
    if (number != SIGKILL && number != SIGSTOP) sigaddset(&signals, number);
  }
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> words = arguments;
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const int error = ::posix_spawnp(&pid_, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == EAGAIN) {
    throw failure("cannot start " + arguments[0] + "; raise the limit on processes (ulimit -u)");
  }
  if (error != 0) throw os_error("start", arguments[0], error);
}

ChildProcess::ChildProcess(ChildProcess&& other) noexcept
    : pid_(std::exchange(other.pid_, 0)), status_(other.status_) {}

ChildProcess::~ChildProcess() {
  signal(SIGKILL);
  // A child inside an uninterruptible system call outlasts even SIGKILL.
  if (pid_ != 0 && !wait_until(monotonic_now() + 200ms)) abandon();
}

void ChildProcess::signal(int number) const {
  if (pid_ != 0 && !status_) ::kill(pid_, number);
}

std::optional<int> ChildProcess::wait_until(Instant deadline) {
  for (Nanos pause = 100us; pid_ != 0 && !status_; pause = std::min<Nanos>(pause * 2, 10ms)) {
    int status = 0;
    if (::waitpid(pid_, &status, WNOHANG) != 0) {
      status_ = status;
    } else if (monotonic_now() >= deadline) {
      break;
    } else {
      std::this_thread::sleep_for(pause);
    }
  }
  return status_;
}

void ChildProcess::abandon() {
  const pid_t pid = std::exchange(pid_, 0);
  if (pid == 0 || status_) return;
  try {
    std::thread([pid] { ::waitpid(pid, nullptr, 0); }).detach();
  } catch (const std::system_error&) {
    // With no thread to spare, it is reaped when we end.
    return;
  }
}

std::string describe_exit(int wait_status) {
  if (!WIFSIGNALED(wait_status)) {
    return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  }
  const int number = WTERMSIG(wait_status);
  return fmt::format("was killed by signal {} ({})", number, ::strsignal(number));
}

std::string own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace lockstep
