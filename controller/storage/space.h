#pragma once

#include <string>
#include <vector>

#include "controller/session/session.h"
#include "proto/target.pb.h"

namespace lockstep {

// What some of a test's files will take on one file system, beyond what they hold already.
struct SpaceNeed {
  size_t host = 0;
  std::string target;
  // What that host found there before the run.
  const pb::TargetFacts* facts = nullptr;
  double bytes = 0;
  double inodes = 0;
  // Equal for needs, of any tests, that are for the same files. Empty for a test's own files.
  std::string files;
  // The files are still there when later tests run.
  bool lasts = false;
};

// The bytes that files could take there.
double free_bytes(const pb::TargetFacts& facts);

// Throws bad_input unless one step's files fit, with those of the tests that run beside it and
// those that earlier tests leave. `sized_by` names the options to lower: "--files or --size".
void require_space(Session& session, const std::vector<SpaceNeed>& needs,
                   const std::string& sized_by);

}  // namespace lockstep
