#include "controller/service/journal.h"

#include "common/console.h"
#include "common/text.h"

namespace lockstep {

void log_event(const std::string& text) { print_err(utc_text() + " " + printable(text) + "\n"); }

}  // namespace lockstep
