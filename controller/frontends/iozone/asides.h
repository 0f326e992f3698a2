#pragma once

#include <string>

#include "proto/result.pb.h"

// What goes to standard error, in IOzone's words and in lines that its parsers pass over.
namespace lockstep::iozone {

// Replaces remedies that name Lockstep's options with IOzone's flags.
void reword_findings(pb::Measurement& measurement);
// Each finding once, then the errors.
std::string closing_asides(const pb::Result& result);

}  // namespace lockstep::iozone
