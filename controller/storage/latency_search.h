#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "controller/model/options.h"
#include "proto/result.pb.h"

namespace lockstep {

class Session;

struct LatencyLimit {
  // "p99".
  std::string statistic;
  Nanos most{0};

  double read_from(const pb::Latency& latency) const;
};

// "p99:5ms". Throws bad_input.
LatencyLimit parse_latency_limit(std::string_view text);

// One phase of a search.
struct LoadTrial {
  // All workers together. 0 is as fast as possible.
  double ops_per_s = 0;
  Nanos duration{0};
  // These two are for the Group. The purpose is empty for a run that may become the result.
  std::string purpose;
  bool is_trial = false;
};

// Finds the highest load that meets --latency-limit, in at most 11 phases, and returns what the
// last call of `run` measured: a run of --duration at that load, marked within-limit and with the
// curve. Throws where no load meets it.
pb::Measurement find_within_limit(Session& session, const Settings& settings,
                                  const std::function<pb::Measurement(const LoadTrial&)>& run);

}  // namespace lockstep
