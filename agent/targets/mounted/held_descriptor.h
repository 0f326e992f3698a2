#pragma once

#include <memory>

#include "agent/targets/volume/program_file.h"
#include "common/descriptor.h"

namespace lockstep {

// From a sum of open_flag.
int open_flags_for(uint64_t flags);
std::unique_ptr<ProgramFile> hold_descriptor(Descriptor file);

}  // namespace lockstep
