#pragma once

#include <functional>

#include "controller/model/options.h"
#include "controller/model/plan.h"

namespace lockstep {

Option saturate_option();

// Makes the step for settings that have one value an option.
using StepAt = std::function<Step(const Settings&)>;

// A step that raises the clients, then the depth if `queues`, then the workers, each until the
// tests stop getting faster. It marks each test's peak and knee. The settings give the least load;
// --clients gives the most clients.
Step saturating_step(const Settings& point, size_t hosts, bool queues, const StepAt& step_at);

}  // namespace lockstep
