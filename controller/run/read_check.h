#pragma once

#include <set>
#include <string>
#include <vector>
#include "controller/run/check.h"
#include "controller/run/origins.h"
#include "proto/plan.pb.h"

namespace lockstep {

// What CheckSpec::condition may be.
const std::vector<std::string>& check_conditions();

// The tests and the params that a plan's checks may name, each once.
class CheckSubjects {
 public:
  CheckSubjects();
  void add(const Step& step);

  const std::vector<PlannedTest>& tests() const { return tests_; }
  // With dashes, as a plan writes them.
  const std::set<std::string>& params() const { return params_; }

 private:
  std::vector<PlannedTest> tests_;
  std::set<std::string> params_;
};

// Throws bad_input for a check that is malformed, or that no figure of these could meet. `part` is
// its path among the origins.
Check read_check(const pb::CheckSpec& spec, const CheckSubjects& subjects, const Origins& origins,
                 const std::string& part);

}  // namespace lockstep
