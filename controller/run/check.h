#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "controller/model/plan.h"
#include "controller/model/unit.h"
#include "proto/result.pb.h"

namespace lockstep {

// One condition that every measurement it selects must meet.
struct Check {
  enum class Kind : uint8_t {
    kAtLeast,
    kAtMost,
    kLatencyAtMost,
    kHostShare,
    kNoFindings,
    kSource,
    kWorstInterval,
    kWorstIntervalShare,
    kWorstIntervalLatency,
    kInterference,
    kAccelerators,
    kTimeInAll,
    kOutage
  };

  // A test, a family, or empty for all.
  std::string test;
  // Parameters and their values, as the user wrote them.
  std::map<std::string, std::string> where;
  Kind kind = Kind::kNoFindings;
  // In `unit`; for a share, a ratio or a count, a plain number.
  double limit = 0;
  Unit unit = Unit::kBytesPerSecond;
  // The limit in the user's own words.
  std::string written;
  // For kLatencyAtMost: "p99".
  std::string statistic;
  // For kSource: any of these will do.
  std::vector<std::string> sources;
  // The plan's checks of kSource. One that lists a figure's source accepts what lies behind that.
  std::vector<Check> source_checks;

  bool covers(const std::string& name) const {
    return test.empty() || name == test || name.starts_with(test + ".");
  }
};

bool check_selects(const Check& check, const pb::Measurement& m);
// A check passes only on figures that exist, and are proven not to be a cache's.
pb::Verdict judge(const Check& check, const pb::Result& result);
// Adds their verdicts to the result, and gives it the worst.
void judge_all(const std::vector<Check>& checks, pb::Result& result);

}  // namespace lockstep
