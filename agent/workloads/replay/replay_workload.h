#pragma once

#include "agent/core/handler.h"

namespace lockstep {

Handlers replay_handlers();

}  // namespace lockstep
