#pragma once

#include "controller/storage/disk_setup.h"
#include "controller/storage/preflight.h"

namespace lockstep {

// For --size auto: a size that fits, and at which the tests take 5 to 15 s.
uint64_t find_auto_size(Session& session, DiskSetup setup, const TargetSurvey& targets);

// The cachesize test: grows a warm re-read until its rate collapses.
pb::Measurement measure_cache_size(Session& session, DiskSetup setup, const TargetSurvey& targets);

}  // namespace lockstep
