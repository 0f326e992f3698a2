#pragma once

#include <atomic>
#include <functional>

#include "common/error.h"
#include "proto/queue.pb.h"

namespace lockstep {

// The command that the service gives its own program for each run.
inline constexpr const char* kRunProcessCommand = "serve-one";

// Has a child process carry out the order, and returns its status as waitpid gives it. The child
// inherits `lock`. It interrupts its run when `stop` is set, and also if this process dies.
int supervise_run(const pb::RunOrder& order, int lock, const std::atomic<bool>& stop,
                  const std::function<void(const pb::LiveState&)>& on_live);

// The child's side.
ExitStatus carry_out_order();

// A result that has no figures yet.
pb::Result opening_of_order(const pb::RunOrder& order);

}  // namespace lockstep
