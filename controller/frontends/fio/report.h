#pragma once

#include <string>

#include "controller/frontends/fio/command_line.h"
#include "controller/frontends/fio/job_stats.h"

// A result as fio's text.
namespace lockstep::fio {

struct Report {
  const JobList& list;
  const pb::Result& result;
  RunStats run_stats;
  bool shows_idleness = false;
  // When the run ended.
  std::chrono::system_clock::time_point time = std::chrono::system_clock::now();

  // As C's ctime gives it.
  std::string time_text() const;
};

// Every format that the call asks for, in fio's order.
std::string render_report(const Report& report, const Invocation& call);

// The jobs and the "Starting" line, and then the figures.
std::string normal_preamble(const Report& report);
std::string normal_text(const Report& report);
std::string terse_text(const Report& report, uint64_t version);
std::string json_text(const Report& report, bool with_bins);

// Notes for a terminal, each once, and the findings too if asked.
std::string remarks_text(const pb::Result& result, bool with_findings);

}  // namespace lockstep::fio
