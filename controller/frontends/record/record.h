#pragma once

#include "common/error.h"
#include "controller/model/options.h"

namespace lockstep {

Options record_options();
// The arguments are the command. Returns its status, unless the recording fails.
ExitStatus record(const Settings& flags);

}  // namespace lockstep
