#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/model/options.h"
#include "controller/session/session.h"
#include "proto/gpu.pb.h"

namespace lockstep {

// The devices of one host that take part in a test, by their places in its list.
using HostGpus = std::map<uint32_t, pb::GpuDevice>;
// By host.
using FleetGpus = std::map<size_t, HostGpus>;

// What the hosts have, asked once for all of a command's steps.
class GpuCensus {
 public:
  // With `where_found`, a host with no device is passed over. Otherwise it is bad input.
  GpuCensus(const Settings& settings, bool where_found);

  // Those that --devices chooses.
  FleetGpus devices(Session& session, size_t clients);

 private:
  void inspect(Session& session, const std::vector<size_t>& hosts);

  pb::InspectGpus query_;
  std::vector<uint64_t> chosen_;
  bool where_found_;
  // The user has said what to look for, so a host is asked whatever its inventory lists.
  bool asks_every_host_;
  std::map<size_t, pb::GpuFacts> facts_;
};

bool lists_gpus(const pb::Welcome& welcome);

}  // namespace lockstep
