#pragma once

#include <functional>
#include <string>
#include <vector>

#include "controller/plan/options.h"
#include "proto/result.pb.h"

namespace lockstep {

class Session;

// Options that mean the same in every family that has them. `fallback` may be empty.
Option tests_option(const std::vector<std::string>& names, const std::string& fallback);
Option threads_option(const std::string& fallback);
Option duration_option(const std::string& fallback);
Option clients_option();
Option rate_option();
Option warmup_option();
Option repeat_option();
Option no_stonewall_option();

// How many of the hosts --clients uses. Throws bad_input if there are too few.
size_t client_count(const Settings& point, size_t hosts);

// Calls `measure_once` as often as --repeat says. Each time it emits the same tests in the same
// order. A test is published at its first run, and each further run revises it.
using Emit = std::function<void(pb::Measurement)>;
void publish_repeated(Session& session, const Settings& point,
                      const std::function<void(const Emit&)>& measure_once);

}  // namespace lockstep
