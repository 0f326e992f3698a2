#pragma once

#include "controller/frontends/iozone/request.h"

namespace lockstep::iozone {

// Settles what the flags mean together: refuses conflicts, fills in what follows from them, and
// warns of every flag that would have no effect.
void apply_rules(Request& request);

}  // namespace lockstep::iozone
