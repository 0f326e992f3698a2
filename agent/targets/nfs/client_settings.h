#pragma once

#include <map>
#include <string>

#include "agent/probes/mounts.h"
#include "agent/targets/nfs/connection.h"

namespace lockstep {

// What shapes a client's speed, under the names of MountFacts.settings: the NFS options, the
// interface that leads to the server, and the limits on socket buffers.
using ClientSettings = std::map<std::string, std::string>;

ClientSettings settings_of(const Mount& nfs_mount);
ClientSettings settings_of(const NfsConnection& connection);

}  // namespace lockstep
