#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "common/error.h"
#include "proto/queue.pb.h"

namespace lockstep {

// The command that the service gives its own program for each run.
inline constexpr const char* kRunProcessCommand = "serve-one";

struct RunEnding {
  // As waitpid gives it; nothing where no process was seen to end.
  std::optional<int> wait_status;
  // Why it ended, for a run that did not end its result itself.
  std::string error;
  // The finished result, if the process could not save it.
  std::optional<pb::Result> unsaved;
};

// Has a child process carry out the order. The child inherits `lock`. It interrupts its run when
// `stop` is set, and also if this process dies. One that shows no life is killed.
RunEnding supervise_run(const pb::RunOrder& order, int lock, const std::atomic<bool>& stop,
                        const std::function<void(const pb::LiveState&)>& on_live);

// The child's side.
ExitStatus carry_out_order();

// A result that has no figures yet.
pb::Result opening_of_order(const pb::RunOrder& order);

}  // namespace lockstep
