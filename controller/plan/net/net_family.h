#pragma once

#include "controller/plan/family.h"

namespace lockstep {

Family net_family();

}  // namespace lockstep
