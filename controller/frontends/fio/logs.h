#pragma once

#include <map>
#include <string>

#include "controller/frontends/fio/report.h"

namespace lockstep::fio {

// Throws bad_input now if a log could not be written later.
std::vector<std::string> checked_log_paths(const JobList& list);
// The bandwidth, IOPS and latency logs, by their paths.
std::map<std::string, std::string> render_logs(const Report& report);

}  // namespace lockstep::fio
