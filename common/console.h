#pragma once

#include <string>

namespace lockstep {

class Outlet;

// Text for the user: results on standard output, and everything else on standard error. A reader
// that has paused does not hold up the caller.
void print_out(const std::string& text);
void print_err(const std::string& text);

// Both streams share it, which keeps their order.
Outlet& console();
// Waits until all is read. Throws if standard output lost text that its reader still wanted.
void finish_console();

}  // namespace lockstep
