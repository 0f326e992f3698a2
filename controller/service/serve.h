#pragma once

#include "common/error.h"
#include "controller/model/options.h"

namespace lockstep {

Options serve_options();
// Runs the service until SIGTERM or SIGINT.
ExitStatus serve(Settings settings);

}  // namespace lockstep
