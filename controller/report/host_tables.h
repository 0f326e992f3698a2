#pragma once

#include <string>
#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// Who answered, the facts that differ among them, and once each the facts that don't.
std::string render_inventories(const pb::Result& result);

// Every test's figure for every host, under a row of headings. A slow host's begins with "!".
std::vector<std::vector<std::string>> survey_rows(const pb::Result& result);
// Those rows as a table, then the notes and the findings.
std::string render_survey(const pb::Result& result);

}  // namespace lockstep
