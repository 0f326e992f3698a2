#include "common/console.h"

#include "common/outlet.h"
#include "common/output_place.h"

namespace lockstep {

Outlet& console() {
  static Outlet outlet;
  return outlet;
}

void print_out(const std::string& text) { console().write(STDOUT_FILENO, text); }

void print_err(const std::string& text) { console().write(STDERR_FILENO, text); }

void finish_console() {
  console().drain();
  const int error = console().take_error(STDOUT_FILENO);
  // A reader such as head has had all that it asked for.
  if (error != 0 && error != EPIPE) throw output_error("-", error);
}

}  // namespace lockstep
