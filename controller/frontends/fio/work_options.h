#pragma once

#include <cstdint>
#include <string>

#include "controller/frontends/fio/job.h"
#include "proto/plan.pb.h"

namespace lockstep::fio {

// What rw, the mix and verify_only say.
struct Workload {
  bool reads = false;
  bool writes = false;
  // Its writes are trims.
  bool trims = false;
  bool random = false;
  uint64_t read_percent = 0;
  // What follows the colon in rw.
  std::string modifier;
};
Workload workload_of(const JobSettings& settings);

// The smallest operation that the job can issue.
uint64_t least_block(const JobSettings& settings);

// Sets which operations the test makes, in which order, and when.
void translate_work(const Job& job, pb::TestSpec& test);

}  // namespace lockstep::fio
