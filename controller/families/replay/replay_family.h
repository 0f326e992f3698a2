#pragma once

#include "controller/model/family.h"

namespace lockstep {

Family replay_family();

}  // namespace lockstep
