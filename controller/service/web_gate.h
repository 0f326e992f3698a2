#pragma once

#include <set>
#include <string>

#include "controller/service/http_server.h"
#include "controller/service/service.h"

namespace lockstep {

struct WebRules {
  // No token is needed.
  bool open = false;
  bool tls = false;
  bool on_loopback = true;
  uint16_t port = 0;
  // What a Host header may say, besides an address; in lower case.
  std::set<std::string> names;
};

// Answers any request: refuses those from other sites or with no token, signs browsers in, and
// passes the rest on to the page or the API.
HttpReply answer_request(const HttpRequest& request, const WebRules& rules, Service service);

}  // namespace lockstep
