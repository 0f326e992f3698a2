#pragma once

#include <istream>

#include "controller/trace/trace_sink.h"

namespace lockstep {

// Reads Lockstep's trace, strace's output or fio's iolog, whichever the input is. For strace's,
// only the files beneath `under` count, unless that is empty. Throws bad_input, which begins with
// "NAME:LINE" and quotes nothing of the input.
void read_trace(std::istream& input, const std::string& name, const std::string& under,
                PathTable& paths, TraceSink& sink);

// The whole paths by which a program may know that directory: its real one first.
std::vector<std::string> spellings_of(const std::string& directory);

}  // namespace lockstep
