#pragma once

#include <optional>
#include <string>

#include "proto/history.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// One that happens now.
pb::Event make_event(const std::string& kind, const std::string& text,
                     const std::string& run_id = "");
// For a run that failed, or did not pass its checks. One that a user ended has none.
std::optional<pb::Event> event_of_run(const pb::Result& result, const std::string& schedule = "");

}  // namespace lockstep
