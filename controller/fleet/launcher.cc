#include "controller/fleet/launcher.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <charconv>
#include <csignal>

#include "common/error.h"
#include "common/launch_protocol.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr int kLauncherPollMs = 100;
constexpr size_t kLongestLauncherLine = 300;

// Takes srun's "  12: " off the line.
std::optional<size_t> take_task_label(std::string_view& line) {
  size_t task = 0;
  const auto [end, error] = std::from_chars(line.begin(), line.end(), task);
  if (error != std::errc() || end == line.end() || *end != ':') return std::nullopt;
  line = trim(std::string_view(end + 1, line.end()));
  return task;
}

}  // namespace

Launcher::Launcher(const std::vector<std::string>& command, Patience patience,
                   std::vector<std::string> task_names)
    : Launcher(command, std::move(patience), std::move(task_names), make_socket_pair(),
               make_pipe()) {}

Launcher::Launcher(const std::vector<std::string>& command, Patience patience,
                   std::vector<std::string> task_names, DescriptorPair input, DescriptorPair output)
    : program_(printable(command.front())),
      patience_(std::move(patience)),
      task_names_(std::move(task_names)),
      process_(command, {{STDIN_FILENO, input.second.get()},
                         {STDOUT_FILENO, output.second.get()},
                         {STDERR_FILENO, output.second.get()}}),
      input_(std::move(input.first)),
      output_(std::move(output.first)),
      said_(std::max<size_t>(1, task_names_.size())),
      last_words_(said_.size()) {}

void Launcher::send(std::string_view data) {
  for (Instant progress_at = monotonic_now(); !data.empty();) {
    std::array<pollfd, 2> watched{
        {{.fd = input_.get(), .events = POLLOUT}, {.fd = output_.get(), .events = POLLIN}}};
    ::poll(watched.data(), watched.size(), kLauncherPollMs);
    if (watched[1].revents != 0 && !read_some()) fail_at_exit();
    take_lines();
    const ssize_t sent =
        ::send(input_.get(), data.data(), data.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) {
      data.remove_prefix(sent);
      progress_at = monotonic_now();
    } else if (errno != EAGAIN && errno != EINTR) {
      fail_at_exit();
    }
    check_patience(progress_at, 0);
  }
}

std::vector<std::string> Launcher::expect(std::string_view word) {
  std::vector<std::string> values(said_.size());
  progress_at_ = monotonic_now();
  for (size_t task = 0; task < said_.size(); ++task) {
    if (!failures_.empty() && failures_.contains(task_names_[task])) continue;
    try {
      await_word(task, word);
      values[task] = said_[task].extract(std::string(word)).mapped();
    } catch (const Error& error) {
      const bool others_remain = failures_.size() + 1 < task_names_.size();
      if (!patience_.keep_going || !others_remain || error.status() != ExitStatus::kFailed) throw;
      failures_[task_names_[task]] = error.what();
    }
  }
  return values;
}

void Launcher::await_word(size_t task, std::string_view word) {
  while (!said_[task].contains(word)) {
    if (said_[task].contains("ended")) {
      fail(task, fmt::format("it exited with status {}", said_[task]["ended"]));
    }
    check_patience(progress_at_, task);
    if (wait_readable(output_.get(), kLauncherPollMs) && !read_some()) fail_at_exit();
    take_lines();
  }
}

std::string Launcher::read_to_end() {
  hang_up();
  const Instant began_at = monotonic_now();
  while (!wait_readable(output_.get(), kLauncherPollMs) || read_some()) check_patience(began_at, 0);
  if (process_.wait_until(monotonic_now() + patience_.silence) != 0) fail_at_exit();
  return std::move(unread_);
}

void Launcher::beat() {
  ::send(input_.get(), "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (wait_readable(output_.get(), 0)) read_some();
  unread_.clear();
}

void Launcher::await_exit(Instant deadline) {
  if (!process_.wait_until(deadline)) process_.signal(SIGTERM);
}

bool Launcher::read_some() {
  std::array<char, 16384> buffer{};
  const ssize_t length = ::read(output_.get(), buffer.data(), buffer.size());
  if (length > 0) unread_.append(buffer.data(), length);
  return length > 0 || (length < 0 && errno == EINTR);
}

void Launcher::take_lines() {
  size_t begin = 0;
  for (size_t end = 0; (end = unread_.find('\n', begin)) != std::string::npos; begin = end + 1) {
    take_line(trim(std::string_view(unread_).substr(begin, end - begin)));
  }
  unread_.erase(0, unread_.size() - std::min(unread_.size() - begin, 4 * kKiB));
}

void Launcher::take_line(std::string_view line) {
  const std::optional<size_t> task = task_names_.empty() ? 0 : take_task_label(line);
  if (line.empty()) return;
  if (!task || *task >= said_.size()) {
    launcher_words_ = line.substr(0, kLongestLauncherLine);
    return;
  }
  // A login script may leave its last line unfinished, so the marker need not come first.
  const size_t marker = line.find(kLaunchMarker);
  if (marker == std::string_view::npos) {
    last_words_[*task] = line.substr(0, kLongestLauncherLine);
    return;
  }
  const auto words = split_words(line.substr(marker + kLaunchMarker.size()));
  if (words.empty()) return;
  progress_at_ = monotonic_now();
  said_[*task][words[0]] = words.size() > 1 ? words[1] : "";
  // What came before a step that went well explains no later failure.
  if (words[0] != "ended") last_words_[*task].clear();
}

void Launcher::check_patience(Instant progress_at, size_t task) const {
  if (patience_.give_up && patience_.give_up()) {
    throw Error(ExitStatus::kInterrupted, "interrupted while the agents were starting");
  }
  if (monotonic_now() - progress_at > patience_.silence) {
    fail(task, fmt::format("no answer came for {}", format_duration(patience_.silence)));
  }
}

void Launcher::fail(size_t task, const std::string& what_happened) const {
  const std::string& words = last_words_[task].empty() ? launcher_words_ : last_words_[task];
  const Error error = failure(
      fmt::format("cannot start the agent through {}: {}{}", program_, what_happened,
                  words.empty() ? "" : fmt::format(", after saying \"{}\"", printable(words))));
  throw task_names_.empty() ? error : error.on_host(task_names_[task]);
}

void Launcher::fail_at_exit() {
  const Instant deadline = monotonic_now() + 1s;
  const auto status = process_.wait_until(deadline);
  while (monotonic_now() < deadline && wait_readable(output_.get(), 0) && read_some()) take_lines();
  unread_ += '\n';
  take_lines();
  fail(0, "it " + (status ? describe_exit(*status) : "closed the connection"));
}

}  // namespace lockstep
