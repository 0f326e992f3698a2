#pragma once

#include <map>
#include <optional>
#include <set>

#include "controller/session/session.h"
#include "controller/storage/disk_setup.h"
#include "controller/storage/mount_survey.h"
#include "controller/storage/space.h"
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

// For require_space, where each worker takes that much in a directory of Lockstep's own.
std::vector<SpaceNeed> needs_of_workers(const TargetSurvey& targets,
                                        const std::vector<DiskClient>& clients,
                                        const Settings& settings, double bytes, double inodes);

// Throws bad_input unless the files and the buffers fit.
void require_room(Session& session, const TargetSurvey& targets, const DiskSetup& setup);

// By host and directory, for files that may lie on several file systems.
std::map<std::pair<size_t, std::string>, pb::TargetFacts> inspect_directories(
    Session& session, const TargetSurvey& targets,
    const std::map<size_t, std::set<std::string>>& directories);

}  // namespace lockstep
