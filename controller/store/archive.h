#pragma once

#include <string>

#include "proto/history.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// Kept runs, whether in a store on this machine or behind a service. A run's name is its id,
// "last", "last~N" or a baseline's. An unknown one is bad input, with the error number ENOENT.
class Archive {
 public:
  virtual ~Archive() = default;

  virtual pb::RunList list(const pb::RunQuery& query) = 0;
  virtual pb::Result get(const std::string& name) = 0;
  virtual pb::FigureHistories figures(const pb::FigureQuery& query) = 0;
  // Returns the run's id. An empty `run` removes the baseline. Unless `replace` is set, a name that
  // another run has is bad input, with the error number EEXIST.
  virtual std::string set_baseline(const std::string& name, const std::string& run,
                                   bool replace) = 0;
};

}  // namespace lockstep
