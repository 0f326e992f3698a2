#pragma once

#include "controller/model/family.h"

namespace lockstep {

Family net_family();

}  // namespace lockstep
