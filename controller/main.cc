#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "common/console.h"
#include "common/outlet.h"
#include "common/text.h"
#include "common/thread_room.h"
#include "controller/cli/command.h"
#include "controller/cli/exhaustion.h"
#include "controller/session/interrupt.h"

namespace lockstep {
namespace {

// A stream that was closed must fail its writes, and not lend its number to a socket or a result.
void occupy_closed_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

template <typename Action>
ExitStatus reporting_errors(const Action& action) {
  try {
    return action();
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const Error*>(&error);
    const std::string host = own == nullptr || own->host().empty() ? "" : own->host() + ": ";
    print_err("lockstep: " + printable(host + explain_shortage(error)) + "\n");
    return status_of(error);
  }
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  using lockstep::ExitStatus;
  // Neither a closed pipe nor a file size limit may end a run before it has cleared up.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  lockstep::end_on_exhaustion();
  lockstep::occupy_closed_standard_streams();
  lockstep::end_output_waits_when(lockstep::interrupted);
  const ExitStatus status = lockstep::reporting_errors([&] {
    std::vector<std::string> words(argv, argv + argc);
    const std::string name = argc > 0 ? std::filesystem::path(words[0]).filename() : "";
    if (name == "iozone" || name == "fio") {
      words.insert(words.begin(), "lockstep");
      words[1] = name;
      // Under the original's name, -h lists every flag, as the original's does.
      if (argc == 2 && words[2] == "-h") words[2] = "--help";
    }
    return lockstep::run_command_line(words);
  });
  const ExitStatus printed = lockstep::reporting_errors([] {
    lockstep::finish_console();
    return ExitStatus::kDone;
  });
  lockstep::console().drain();
  return static_cast<int>(status == ExitStatus::kDone ? printed : status);
}
