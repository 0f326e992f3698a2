#pragma once

#include "controller/families/integrity/dispatcher.h"

namespace lockstep {

// The tests of whether hosts agree. Each gives its first orders, and goes on from their reports
// until the dispatcher winds up. docs/integrity.md says what each takes for a violation.
inline constexpr uint32_t kAgreementWorkers = 8;

void start_visibility(Dispatcher& dispatcher);
void start_rename(Dispatcher& dispatcher);
void start_locks(Dispatcher& dispatcher);
void start_exclusive(Dispatcher& dispatcher);

}  // namespace lockstep
