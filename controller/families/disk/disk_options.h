#pragma once

#include "controller/model/options.h"

namespace lockstep {

Options disk_options();

}  // namespace lockstep
