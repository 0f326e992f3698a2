#pragma once

#include <map>
#include <string>
#include "agent/probes/mounts.h"
#include "proto/target.pb.h"

namespace lockstep {

// What shapes a client's speed, under the names of MountFacts.settings.
using ClientSettings = std::map<std::string, std::string>;

// Adds these, and those of the interface and the buffers of a socket that leads to the server.
void add_client_settings(pb::MountFacts& facts, ClientSettings settings, int socket);
void add_client_settings(pb::MountFacts& facts, const Mount& nfs_mount);

}  // namespace lockstep
