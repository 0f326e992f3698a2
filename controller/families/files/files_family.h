#pragma once

#include "controller/model/family.h"

namespace lockstep {

Family files_family();

}  // namespace lockstep
