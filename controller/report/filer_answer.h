#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// All that the filer profile found, in sentences. Each figure carries its own doubt.
std::string filer_answer(const pb::Result& result);

}  // namespace lockstep
