#pragma once

#include "controller/trace/trace_lines.h"
#include "controller/trace/trace_sink.h"

namespace lockstep {

// fio's iolog, in version 2 or 3. It reads the lines twice, first for the files' sizes.
void read_iolog(TraceLines& lines, PathTable& paths, TraceSink& sink);

// The file that the log names first; empty if there is none, or this is no iolog.
std::string first_file_of_iolog(const std::string& path);

}  // namespace lockstep
