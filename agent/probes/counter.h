#pragma once

#include <string>
#include "proto/record.pb.h"

namespace lockstep {

inline pb::Counter make_counter(const std::string& name, double value,
                                const std::string& scope = {}) {
  pb::Counter counter;
  counter.set_name(name);
  counter.set_value(value);
  counter.set_scope(scope);
  return counter;
}

// The scope of a counter that covers this whole process, and so all groups that it runs.
const std::string& process_scope();

}  // namespace lockstep
