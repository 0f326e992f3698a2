#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <vector>

#include "agent/core/permissions.h"
#include "agent/runner/message_pipe.h"
#include "common/child_process.h"
#include "proto/control.pb.h"

namespace lockstep {

// The agent's handle on a runner: the child process that does all of one run's I/O.
class RunnerProcess {
 public:
  using Forward = std::function<void(const pb::Report&)>;

  // `forward` gets, on another thread, the reports that are meant for the controller.
  RunnerProcess(const Permissions& permissions, const std::string& journal_path, Forward forward);
  RunnerProcess(const RunnerProcess&) = delete;
  RunnerProcess& operator=(const RunnerProcess&) = delete;
  ~RunnerProcess();

  void send(const pb::Command& command) { pipe_.send(command); }

  // Has the run's work stopped and its duties done, by a new runner if this one has died. It waits
  // a few seconds at most: one that is frozen is killed, and one that is clearing up on a dead
  // mount is left to finish alone.
  pb::Ended end();
  // Has this runner do a dead one's duties, and end.
  pb::Ended inherit(const std::vector<pb::Duty>& duties);

  // Forks the next runner now, which spares it loading the program. It keeps no journal. The caller
  // must have no other thread, and no descriptor past the runner's own.
  static void fork_ahead(const Permissions& permissions);

 private:
  struct Started {
    ChildProcess process;
    Descriptor socket;
  };

  static std::optional<Started>& forked_ahead();
  static Started start(const Permissions& permissions, const std::string& journal_path);
  RunnerProcess(const Permissions& permissions, std::string journal_path, Forward forward,
                Started started);

  void relay();
  // Whether the runner ended, well or badly, within the time allowed.
  bool await_end();
  pb::Ended outcome() const;

  const Permissions& permissions_;
  std::string journal_path_;
  Forward forward_;
  ChildProcess process_;
  MessagePipe pipe_;
  std::atomic<bool> ending_ = false;
  // The relay owns these three until it has returned.
  std::vector<pb::Duty> duties_;
  std::optional<pb::Ended> ended_;
  bool heard_end_ = false;
  std::future<void> relay_;
};

}  // namespace lockstep
