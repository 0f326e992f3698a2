#pragma once

#include <optional>
#include <string>

#include "controller/storage/preflight.h"

namespace lockstep {

Options beyond_cache_options();
// Why --beyond-cache cannot go with the other settings; nothing if it can, or was not given.
std::optional<std::string> why_not_beyond_cache(const DiskSetup& setup);

// Runs the tests on ever larger files, until the rate of the first that reads has dropped and
// settled, and publishes the figures of the last size.
void run_beyond_cache(Session& session, DiskSetup setup, const TargetSurvey& targets);

}  // namespace lockstep
