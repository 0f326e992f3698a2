#pragma once

#include "controller/run/origins.h"
#include "proto/queue.pb.h"

namespace lockstep {

// The families and profiles that the page's form offers.
pb::Catalog catalog_of_tests();
// Throws bad_input, with the line for a plan's text.
pb::Submission submission_of(const pb::RunForm& form, Origins& origins);
// One that would submit the same again, with its plan as text.
pb::RunForm form_of(pb::Submission submission);

}  // namespace lockstep
