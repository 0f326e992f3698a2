#pragma once

#include "controller/model/options.h"

namespace lockstep {

inline constexpr Nanos kUsualTrainingTime = 20s;

// What one that never waits would read.
double files_per_s_of_an_accelerator(const Settings& settings);

}  // namespace lockstep
