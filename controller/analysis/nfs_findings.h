#pragma once

#include <string>
#include <vector>

#include "proto/result.pb.h"
#include "proto/target.pb.h"

namespace lockstep {

// How one host reaches one target.
struct ClientMount {
  std::string host;
  pb::MountFacts facts;
};

// Adds what the NFS client's and an observer's counters show: mean round trips, `retransmits` and
// `mount-differs`. It does nothing for a local target.
void add_nfs_evidence(pb::Measurement& measurement, const std::vector<ClientMount>& mounts);

}  // namespace lockstep
