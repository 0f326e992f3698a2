#include "common/engines.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/target.h"
#include "common/text.h"

namespace lockstep {
namespace {

#define LOCKSTEP_ABILITIES(engine, ...) EngineAbilities{.name = #engine, __VA_ARGS__},
#define LOCKSTEP_CLIENT(scheme, ...)                      \
  EngineAbilities{.name = TargetKind{__VA_ARGS__}.client, \
                  .queues = true,                         \
                  .is_stable = TargetKind{__VA_ARGS__}.holds_objects},
// clang-format off
constexpr std::array kEngineTable = {
    LOCKSTEP_FILE_ENGINES(LOCKSTEP_ABILITIES)
    EngineAbilities{.name = "null", .moves_data = false},
    LOCKSTEP_URL_KINDS(LOCKSTEP_CLIENT)
};
// clang-format on
#undef LOCKSTEP_ABILITIES
#undef LOCKSTEP_CLIENT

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
    if (std::ranges::count(target_kinds(), engine.name, &TargetKind::client) == 0)
      names.emplace_back(engine.name);
  }
  return names;
}

}  // namespace lockstep
