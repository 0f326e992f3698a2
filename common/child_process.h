#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"

namespace lockstep {

// A program that we started, with no shell between. It is killed when this is destroyed.
class ChildProcess {
 public:
  // `descriptors` maps the child's numbers to ours. The child leads its own process group, so a
  // terminal's Ctrl-C reaches only us, and we end it in good order.
  ChildProcess(const std::vector<std::string>& arguments, const std::map<int, int>& descriptors);
  // One that the caller has forked.
  explicit ChildProcess(pid_t pid) : pid_(pid) {}
  ChildProcess(ChildProcess&& other) noexcept;
  ChildProcess& operator=(ChildProcess&&) = delete;
  ~ChildProcess();

  pid_t pid() const { return pid_; }
  void signal(int number) const;
  // The status as waitpid gives it, or nothing if the child still runs at the deadline.
  std::optional<int> wait_until(Instant deadline);
  // Lets the child go on alone, and reaps it whenever it ends.
  void abandon();

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

// "exited with status 1", "was killed by signal 9 (Killed)".
std::string describe_exit(int wait_status);
// The running program's own file.
std::string own_executable();

}  // namespace lockstep
