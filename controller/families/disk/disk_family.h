#pragma once

#include "controller/model/family.h"

namespace lockstep {

Family disk_family();
const Options& disk_options();

}  // namespace lockstep
