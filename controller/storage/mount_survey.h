#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/model/options.h"
#include "controller/session/session.h"
#include "proto/nfs.pb.h"

namespace lockstep {

// By host: the path or URL by which it knows one TARGET.
using HostTargets = std::map<size_t, std::string>;

// How the hosts reach a TARGET, and which of them reach the same files.
struct MountSurvey {
  HostTargets targets;
  std::map<size_t, pb::MountFacts> facts;
  // Hosts with equal numbers see, and may read, each other's directories.
  std::map<size_t, size_t> groups;
};

Option mixed_targets_option();

struct SurveyRules {
  // --mixed-targets.
  bool may_differ = false;
  // False for a user's own file, beside which no marker may be put.
  bool may_write = true;
};

// Records each host's mount in its inventory. Throws bad_input, naming the host, where one would
// measure something other than the rest.
MountSurvey survey_mounts(Session& session, const HostTargets& targets, SurveyRules rules);

// Adds the NFS evidence and findings for the hosts that took part.
void judge_mounts(pb::Measurement& measurement, const GroupRecord& record,
                  const MountSurvey& survey);

}  // namespace lockstep
