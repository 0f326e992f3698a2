#pragma once

#include <string>

#include "proto/history.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// What the store keeps of a result beside its file.

// The start of the error with which the service ends a run at a user's wish.
inline constexpr std::string_view kCancelledBy = "cancelled by ";

pb::RunSummary summarise_run(const pb::Result& result);
// How it went, in a word or two: a status, "cancelled", "passed", "check failed" or "unproven".
std::string outcome_of(const pb::RunSummary& summary);
// The text that a search looks through, with its case folded.
std::string searchable_words(const pb::RunSummary& summary, const pb::Result& result);
bool is_network_fault(const std::string& finding);
// The finding for which the figure can pass no comparison. Empty for none.
std::string disqualifying_finding(const pb::Measurement& measurement);

}  // namespace lockstep
