#pragma once

#include <string>

#include "proto/result.pb.h"

// What goes to standard error, in IOzone's words and in lines that its parsers pass over.
namespace lockstep::iozone {

// Each finding once, then the errors.
std::string closing_remarks(const pb::Result& result);

}  // namespace lockstep::iozone
