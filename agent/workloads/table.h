#pragma once

#include <memory>
#include "agent/core/handler.h"

namespace lockstep {

// These look in the table of every handler.
std::unique_ptr<Workload> make_workload(const Any& job, RunContext& context);
Any answer_query(const Any& query, RunContext& context);

}  // namespace lockstep
