#pragma once

#include "agent/core/handler.h"

namespace lockstep {

Handlers s3_handlers();

}  // namespace lockstep
