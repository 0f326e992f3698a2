#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/families/net/net_test.h"
#include "controller/session/session.h"

namespace lockstep {

// RDMA ports that are measured against each other, one a host.
struct Rail {
  std::string name;
  std::map<size_t, pb::RdmaPort> ports;
  // Why a host whose port belongs here cannot take part.
  std::map<size_t, std::string> faults;
};

// A rail for each usable port of the host that has the most. Other hosts' ports join it by subnet,
// or else by name, or else in order.
std::vector<Rail> match_rails(const std::map<size_t, pb::RdmaPorts>& hosts);

// Throws if there is one rail, and a host cannot join it.
void check_rails(Session& session, const NetTest& test);
// Those that can be measured. Each port that is left out is reported.
std::vector<Rail> find_rails(Session& session, const NetTest& test);

// Records the ports and their rates, and names one that trained at a lower rate than the rest.
void describe_rail(Session& session, const NetTest& test, const Rail& rail,
                   pb::Measurement& measurement);

}  // namespace lockstep
