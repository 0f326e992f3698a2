#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// The result for a terminal: the figures, then their evidence, then what to doubt.
std::string render_summary(const pb::Result& result);

// The end of that: the notes, the findings, and whether the run was cut short.
std::string render_remarks(const pb::Result& result);

// One line for each distinct error, naming its hosts.
std::string render_errors(const pb::Result& result);

// "101 MiB/s", or why there is no figure.
std::string format_headline(const pb::Measurement& measurement);

}  // namespace lockstep
