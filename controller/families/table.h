#pragma once

#include <vector>
#include "controller/model/family.h"

namespace lockstep {

const std::vector<Family>& families();

}  // namespace lockstep
