#pragma once

#include <map>
#include <string>
#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// Each fact, then each host that has it, then its value there. Labels and versions are facts too.
using Inventory = std::map<std::string, std::map<std::string, std::string>>;
Inventory inventory_of(const pb::Result& result);

// What to type to repeat the run.
std::string command_text(const pb::Result& result);
std::string error_text(const pb::RunError& error);

// The names of the hosts that were to carry load, and of those that only observed.
std::vector<std::string> client_names(const pb::Result& result);
std::vector<std::string> observer_names(const pb::Result& result);

// Of its plan, each once, in order.
std::vector<std::string> targets_of(const pb::Result& result);

// In any test of integrity.
bool has_violations(const pb::Result& result);

}  // namespace lockstep
