#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "controller/model/host.h"

namespace lockstep {

// All of these throw bad_input, and never return an empty list.

// a,b:7000,node[01-16],[::1]:7000,dns:NAME:PORT
std::vector<HostSpec> parse_host_list(std::string_view text);
// One host or range a line, in our form, MPI's or IOzone's. Messages begin with `origin`.
std::vector<HostSpec> parse_host_file(std::string_view text, std::string_view origin);
std::vector<HostSpec> read_host_file(const std::string& path);

}  // namespace lockstep
