#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// The result for a terminal: the figures, what they mean and what to doubt, and then how they were
// made.
std::string render_summary(const pb::Result& result);
// The counters behind the figures.
std::string render_evidence(const pb::Result& result);

// For the end of another summary: what the figures mean, the findings and the notes.
std::string render_remarks(const pb::Result& result);

// One for each message, with the hosts that gave it.
std::vector<std::string> error_lines(const pb::Result& result);
// One line for each distinct error, naming its hosts.
std::string render_errors(const pb::Result& result);

// "101 MiB/s", or why there is no figure.
std::string format_headline(const pb::Measurement& measurement);

}  // namespace lockstep
