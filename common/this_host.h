#pragma once

#include <string>

namespace lockstep {

std::string own_host_name();
// The user's number, where it has no name.
std::string login_name();

}  // namespace lockstep
