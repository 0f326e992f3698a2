#pragma once

#include <string>

#include "controller/session/session.h"
#include "controller/storage/setup.h"

namespace lockstep {

// Refuses what cannot work, and makes nothing that stays.
void check_integrity_test(Session& session, const Setup& setup, const std::string& test);
// Runs one test in a directory of its own, and publishes its count of violations.
void run_integrity_test(Session& session, const Setup& setup, const std::string& test);
// That the durability test takes on each host.
double integrity_bytes(const Settings& settings);

}  // namespace lockstep
