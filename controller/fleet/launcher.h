#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/child_process.h"
#include "common/descriptor.h"

namespace lockstep {

// One ssh or srun, and the conversation with the shells and agents at its far end.
class Launcher {
 public:
  struct Patience {
    // How long the far end may make no progress.
    Nanos silence;
    // Asked several times a second; true ends the wait with an error.
    std::function<bool()> give_up;
    // Of several tasks, go on without one that fails.
    bool keep_going = false;
  };

  // With `task_names`, the command runs one task for each, and begins a task's lines with "N: ".
  Launcher(const std::vector<std::string>& command, Patience patience,
           std::vector<std::string> task_names = {});

  // These two throw a failure that quotes the far end's last words.
  void send(std::string_view data);
  // Waits for every task to say "MARKER word VALUE", and returns the values in the tasks' order.
  // Other output, such as a login banner, is passed over. A task that was left behind gives "".
  std::vector<std::string> expect(std::string_view word);
  // Why tasks were left behind, by their names.
  const std::map<std::string, std::string>& failures() const { return failures_; }
  // Everything that a command prints, for one that only answers a question.
  std::string read_to_end();

  // Keeps the agents alive, and their output from filling the pipe. It never waits.
  void beat();
  // Ends the agents' input, which ends them.
  void hang_up() { input_.reset(); }
  void await_exit(Instant deadline);

 private:
  Launcher(const std::vector<std::string>& command, Patience patience,
           std::vector<std::string> task_names, DescriptorPair input, DescriptorPair output);

  // False at the end of the output.
  bool read_some();
  void take_lines();
  void take_line(std::string_view line);
  void await_word(size_t task, std::string_view word);
  void check_patience(Instant progress_at, size_t task) const;
  [[noreturn]] void fail(size_t task, const std::string& what_happened) const;
  [[noreturn]] void fail_at_exit();

  std::string program_;
  Patience patience_;
  std::vector<std::string> task_names_;
  ChildProcess process_;
  Descriptor input_;
  Descriptor output_;
  std::string unread_;
  // When any task last made headway. Tasks that hang are thus all given up at one time.
  Instant progress_at_;
  // For each task: what it has said by marker and not yet been asked for, and its last other line.
  std::vector<std::map<std::string, std::string, std::less<>>> said_;
  std::vector<std::string> last_words_;
  std::string launcher_words_;
  std::map<std::string, std::string> failures_;
};

}  // namespace lockstep
