#include "agent/data/operation_source.h"

#include "common/error.h"

namespace lockstep {

std::unique_ptr<OperationSource> make_source(const pb::FileJob& job, uint64_t seed) {
#define LOCKSTEP_SOURCE_MAKER(name) make_##name##_source,
  for (const auto make : {LOCKSTEP_SOURCES(LOCKSTEP_SOURCE_MAKER)}) {
    if (auto source = make(job, seed)) return source;
  }
#undef LOCKSTEP_SOURCE_MAKER
  throw bad_input("the agent has no source for these operations");
}

}  // namespace lockstep
