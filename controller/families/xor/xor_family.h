#pragma once

#include "controller/model/family.h"

namespace lockstep {

Family xor_family();

}  // namespace lockstep
