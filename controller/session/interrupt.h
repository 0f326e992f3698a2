#pragma once

namespace lockstep {

// From now on SIGINT, SIGTERM and SIGHUP only set a flag. One that comes over a second after the
// first ends the process at once; agents then clear up because their streams close.
void catch_interrupts();
bool interrupted();

}  // namespace lockstep
