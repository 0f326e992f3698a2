#pragma once

#include "controller/model/family.h"

namespace lockstep {

Family mem_family();
Family cpu_family();
Family os_family();

}  // namespace lockstep
