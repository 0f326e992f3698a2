#pragma once

#include <string>
#include <vector>
#include "proto/result.pb.h"

namespace lockstep {

// One thing, measured alone and then beside other tests.
struct Interference {
  const pb::Measurement* alone;
  const pb::Measurement* together;
};

// In the order of the result. Both of a pair have a value.
std::vector<Interference> interferences_of(const pb::Result& result);
// Headings, then a row for each; empty where there are none.
std::vector<std::vector<std::string>> interference_rows(const pb::Result& result);

}  // namespace lockstep
