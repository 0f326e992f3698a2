#pragma once

#include "controller/model/family.h"

namespace lockstep {

Family integrity_family();

}  // namespace lockstep
