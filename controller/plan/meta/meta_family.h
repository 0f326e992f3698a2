#pragma once

#include "controller/plan/family.h"

namespace lockstep {

Family meta_family();

}  // namespace lockstep
