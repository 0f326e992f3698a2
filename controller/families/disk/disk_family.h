#pragma once

#include "controller/model/family.h"

namespace lockstep {

Family disk_family();

}  // namespace lockstep
