#pragma once

#include <string>
#include <vector>

#include "controller/frontends/iozone/request.h"

namespace lockstep::iozone {

// The file of -+m: "host directory program [file]", a worker a line.
std::vector<Client> read_client_file(const std::string& path);
// The file of -+R: a name a line.
std::vector<std::string> read_name_list(const std::string& path);

}  // namespace lockstep::iozone
