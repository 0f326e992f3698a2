#pragma once

#include <string>

namespace lockstep {

// Text for the user: results on standard output, and everything else on standard error.
void print_out(const std::string& text);
void print_err(const std::string& text);

}  // namespace lockstep
