#pragma once

#include "controller/plan/options.h"

namespace lockstep {

Options disk_options();

}  // namespace lockstep
