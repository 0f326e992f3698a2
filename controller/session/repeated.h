#pragma once

#include <functional>
#include "controller/model/options.h"
#include "controller/session/session.h"

namespace lockstep {

// Calls `measure_once` as often as --repeat says. Each time it emits the same tests in the same
// order. A test is published at its first run, and each further run revises it.
using Emit = std::function<void(pb::Measurement)>;
void publish_repeated(Session& session, const Settings& point,
                      const std::function<void(const Emit&)>& measure_once);

}  // namespace lockstep
