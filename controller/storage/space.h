#pragma once

#include <string>
#include <vector>

#include "controller/session/session.h"
#include "controller/storage/target_survey.h"
#include "proto/target.pb.h"

namespace lockstep {

struct Space {
  double bytes = 0;
  double inodes = 0;

  Space operator+(const Space& other) const { return {bytes + other.bytes, inodes + other.inodes}; }
  Space operator-(const Space& other) const { return {bytes - other.bytes, inodes - other.inodes}; }
};

// Of the free space, for a search or a timed write. The rest is left to the file system's own needs
// and to its other users.
inline constexpr double kUsableShareOfSpace = 0.8;

// What some of a test's files will take on one file system, beyond what they hold already.
struct SpaceNeed {
  size_t host = 0;
  std::string target;
  // What that host found there before the run.
  const pb::TargetFacts* facts = nullptr;
  Space space;
  // Equal for needs, of any tests, that are for the same files. Empty for a test's own files.
  std::string files;
  // The files are still there when later tests run.
  bool lasts = false;
};

// The most that each worker could take, counting all workers that share a file system.
Space room_per_worker(const TargetSurvey& survey, const std::vector<Client>& clients);

// Throws bad_input unless one step's files fit, with those of the tests that run beside it and
// those that earlier tests leave. `sized_by` names the options to lower: "--files or --size".
void require_space(Session& session, const std::vector<SpaceNeed>& needs,
                   const std::string& sized_by);

}  // namespace lockstep
