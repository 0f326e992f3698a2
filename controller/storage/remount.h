#pragma once

#include "controller/storage/mount_survey.h"

namespace lockstep {

Option remount_option();

// Fails the run now, before any load, unless every host may remount its target.
void check_remount(Session& session, const HostTargets& targets);
// Unmounts and mounts again the file system that holds each host's target.
void remount_targets(Session& session, const HostTargets& targets);

}  // namespace lockstep
