#include "controller/service/journal.h"

#include <fmt/chrono.h>

#include "common/console.h"
#include "common/text.h"

namespace lockstep {

std::string utc_text(WallTime time) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

void log_event(const std::string& text) {
  print_err(utc_text(std::chrono::system_clock::now()) + " " + printable(text) + "\n");
}

}  // namespace lockstep
