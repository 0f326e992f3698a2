#pragma once

#include "controller/model/family.h"

namespace lockstep {

// A little of every other family, with any host that stands out retested and named.
Family survey_family();

}  // namespace lockstep
