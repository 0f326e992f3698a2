#pragma once

#include "controller/model/family.h"

namespace lockstep {

// Disk tests as IOzone arranges them. `lockstep iozone` makes its plans.
Family iozone_family();

}  // namespace lockstep
