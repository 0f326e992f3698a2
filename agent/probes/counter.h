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

}  // namespace lockstep
