#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

std::string render_json(const pb::Result& result);

}  // namespace lockstep
