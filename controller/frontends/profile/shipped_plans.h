#pragma once

#include <map>
#include <string>
#include <string_view>

namespace lockstep {

// The text of each file in plans/, by its name without ".toml": "wal" and "wal.quick".
const std::map<std::string, std::string_view>& shipped_plans();

}  // namespace lockstep
