#pragma once

#include <map>
#include <string>

#include "controller/store/database.h"
#include "proto/history.pb.h"

namespace lockstep {

// A condition on the table of runs, and a value for each of its '?'.
struct RunCondition {
  std::string sql = "1";
  Database::Values values;
};

// `baselines` has each name, and its run's id.
RunCondition condition_of(const pb::RunFilter& filter,
                          const std::map<std::string, std::string>& baselines);

}  // namespace lockstep
