#pragma once

#include <future>

#include "agent/core/run_context.h"
#include "agent/runner/journal.h"

namespace lockstep {

// Does the duties of a run whose `work` has been cancelled, and sends Ended as soon as it can. It
// returns only when the work has ended too, and storage that was away has had time to return. The
// journal stays if something is still owed then.
void clear_up(RunContext& context, const std::future<void>& work, Journal& journal);

}  // namespace lockstep
