#pragma once

#include "controller/frontends/fio/job.h"
#include "proto/plan.pb.h"

namespace lockstep::fio {

// What the whole call says about where files lie.
struct FileContext {
  // The jobs run on agents that were named or launched, and not on this machine alone.
  bool has_clients = false;
  bool read_only = false;
};

// Sets the test's targets, its files' names and sizes, and how they are made and left.
void translate_files(const Job& job, const FileContext& context, pb::TestSpec& test);

}  // namespace lockstep::fio
