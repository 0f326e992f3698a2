#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/history.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// One that happens now.
pb::Event make_event(const std::string& kind, const std::string& text,
                     const std::string& run_id = "", const std::vector<std::string>& hosts = {});
// For a terminal: "19:41:03 UTC  TEXT", with its line's end.
std::string event_line(const pb::Event& event);
// For a run that failed, or did not pass its checks. One that a user ended has none.
std::optional<pb::Event> event_of_run(const pb::Result& result, const std::string& schedule = "");

}  // namespace lockstep
