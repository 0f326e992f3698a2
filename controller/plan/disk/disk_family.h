#pragma once

#include "controller/plan/family.h"

namespace lockstep {

Family disk_family();

}  // namespace lockstep
