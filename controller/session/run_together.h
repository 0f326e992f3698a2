#pragma once

#include "controller/model/agenda.h"
#include "controller/session/driver.h"

namespace lockstep {

// Runs tests at the same time. Each goes through its own steps, and does alone what is off the
// clock; their next timed groups then make one phase. A test that runs out of phases before the
// others goes again, unrecorded, so that every figure has the same load beside it.
void run_together(Driver& driver, const Batch& batch);

}  // namespace lockstep
