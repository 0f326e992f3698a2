#pragma once

#include <exception>

namespace lockstep {

// Thrown through a step when the run cannot go on. The result already says why.
struct RunAborted : std::exception {};

}  // namespace lockstep
