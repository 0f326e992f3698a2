#pragma once

#include <exception>

#include "common/error.h"
#include "common/text.h"
#include "common/thread_room.h"
#include "proto/control.pb.h"

namespace lockstep {

inline pb::Report failure_report(const std::exception& error) {
  pb::Report report;
  report.mutable_failure()->set_message(printable(explain_shortage(error)));
  report.mutable_failure()->set_bad_input(status_of(error) == ExitStatus::kBadInput);
  return report;
}

}  // namespace lockstep
