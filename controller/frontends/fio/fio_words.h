#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep::fio {

// A message of the core's, with fio's options in place of the flags that a job cannot give.
std::string in_fio_words(const std::string& message);
// The same for every error, finding and note.
void put_in_fio_words(pb::Result& result);

}  // namespace lockstep::fio
