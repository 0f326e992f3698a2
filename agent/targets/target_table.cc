#include "agent/targets/target_table.h"

namespace lockstep {

std::unique_ptr<Volume> open_volume(const std::string& target, RunContext& context) {
#define LOCKSTEP_OPEN(name, ...) \
  if (kind_of(target).scheme == #name) return open_##name##_volume(target, context);
  LOCKSTEP_URL_KINDS(LOCKSTEP_OPEN)
#undef LOCKSTEP_OPEN
  return open_mounted_volume(target, context);
}

}  // namespace lockstep
