#pragma once

#include <algorithm>

#include "controller/session/session.h"

namespace lockstep {

// Whether the host is live, and its agent knows this kind of job or query.
inline bool agent_knows(const Session& session, size_t host,
                        const google::protobuf::Message& request) {
  return std::ranges::binary_search(session.live_hosts(), host) &&
         std::ranges::count(session.welcome(host).capabilities(), request.GetTypeName()) > 0;
}

}  // namespace lockstep
