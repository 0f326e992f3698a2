#pragma once

#include <vector>

#include "proto/history.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// What differs between two runs besides their figures, each once, with all the places where it
// does.
std::vector<pb::Change> changed_settings(const pb::Result& before, const pb::Result& after);
std::vector<pb::Change> changed_inventory(const pb::Result& before, const pb::Result& after);

}  // namespace lockstep
