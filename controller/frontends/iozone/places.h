#pragma once

#include <string>
#include <vector>

#include "controller/fleet/fleet.h"
#include "controller/frontends/iozone/request.h"

namespace lockstep::iozone {

// Where one worker's file lies.
struct Place {
  // A place in the fleet's list.
  size_t host = 0;
  std::string directory;
  std::string name;

  std::string path() const;
};

// By worker number, for the largest count.
std::vector<Place> places_of(const Request& request);
// A private agent, or one on each host of the client file.
FleetSpec fleet_of(const Request& request);

}  // namespace lockstep::iozone
