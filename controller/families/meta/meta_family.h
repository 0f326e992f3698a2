#pragma once

#include "controller/model/family.h"

namespace lockstep {

Family meta_family();

}  // namespace lockstep
