#include "common/engines.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

#define LOCKSTEP_ABILITIES(engine, ...) EngineAbilities{.name = #engine, __VA_ARGS__},
// clang-format off
constexpr std::array kEngineTable = {
    LOCKSTEP_FILE_ENGINES(LOCKSTEP_ABILITIES)
    EngineAbilities{.name = "null", .moves_data = false},
    EngineAbilities{.name = "libnfs", .queues = true, .locks = false},
};
// clang-format on
#undef LOCKSTEP_ABILITIES

}  // namespace

const EngineAbilities& engine_abilities(std::string_view name) {
  const auto* found = std::ranges::find(kEngineTable, name, &EngineAbilities::name);
  if (found == kEngineTable.end()) {
    throw bad_input(fmt::format("the agent has no engine '{}'", printable(name)));
  }
  return *found;
}

std::vector<std::string> engine_names() {
  std::vector<std::string> names;
  for (const EngineAbilities& engine : kEngineTable) {
    if (engine.name != "libnfs") names.emplace_back(engine.name);
  }
  return names;
}

}  // namespace lockstep
