#pragma once

#include <map>
#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// Each fact, then each host that has it, then its value there. Labels and versions are facts too.
using Inventory = std::map<std::string, std::map<std::string, std::string>>;
Inventory inventory_of(const pb::Result& result);

// What to type to repeat the run.
std::string command_text(const pb::Result& result);
std::string error_text(const pb::RunError& error);

}  // namespace lockstep
