#pragma once

#include <memory>

#include "agent/engines/engine.h"

namespace lockstep {

// Moves nothing and has no file, so that a test measures Lockstep itself.
std::unique_ptr<Engine> make_null_engine();

}  // namespace lockstep
