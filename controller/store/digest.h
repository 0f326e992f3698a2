#pragma once

#include <string>

#include "proto/history.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// What the store keeps of a result beside its file.

pb::RunSummary summarise_run(const pb::Result& result);
// The text that a search looks through, in lower case.
std::string searchable_words(const pb::RunSummary& summary, const pb::Result& result);
std::string targets_in_words(const pb::Result& result);
// What the measurement is of, with no points, and a text that is equal for equal ones.
pb::FigureHistory subject_of(const pb::Measurement& measurement);
std::string subject_identity(const pb::FigureHistory& subject);
bool is_network_fault(const std::string& finding);
// The finding for which the figure can pass no comparison. Empty for none.
std::string disqualifying_finding(const pb::Measurement& measurement);

}  // namespace lockstep
