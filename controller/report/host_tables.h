#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// Who answered, the facts that differ among them, and once each the facts that don't.
std::string render_inventories(const pb::Result& result);

// Every test's figure for every host in one table, then the notes and the findings.
std::string render_survey(const pb::Result& result);

}  // namespace lockstep
