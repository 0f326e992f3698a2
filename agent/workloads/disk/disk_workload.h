#pragma once

#include "agent/core/handler.h"

namespace lockstep {

Handlers disk_handlers();

}  // namespace lockstep
