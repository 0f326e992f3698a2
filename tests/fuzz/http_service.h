#pragma once

#include <string>
#include <string_view>

namespace lockstep {

// Sends the bytes to a real service on loopback, and returns all that it answers. The service keeps
// its state in ./state, takes the token "t", and checks runs but starts none.
std::string http_reply_to(std::string_view request);

}  // namespace lockstep
