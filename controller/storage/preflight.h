#pragma once

#include <map>
#include <optional>

#include "controller/session/session.h"
#include "controller/storage/disk_setup.h"
#include "controller/storage/mount_survey.h"
#include "proto/target.pb.h"

namespace lockstep {

// What the clients find at a TARGET.
struct TargetSurvey {
  // By host.
  std::map<size_t, pb::TargetFacts> facts;
  // Where the TARGET is a user's own file or device: its size.
  std::optional<uint64_t> foreign_bytes;
  MountSurvey mounts;
};

// Looks at the target from every client, before any load. It throws for one that cannot be used.
TargetSurvey survey_targets(Session& session, const std::vector<DiskClient>& clients,
                            const Settings& settings);

HostTargets targets_by_host(const std::vector<DiskClient>& clients);

// The most bytes that each worker could write, counting all workers that share a file system.
double room_per_worker(const TargetSurvey& targets, const std::vector<DiskClient>& clients);

// Throws bad_input unless the files and the buffers fit.
void require_room(const Session& session, const TargetSurvey& targets, const DiskSetup& setup);

}  // namespace lockstep
