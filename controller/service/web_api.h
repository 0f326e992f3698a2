#pragma once

#include <string>

#include "controller/service/http_server.h"
#include "controller/service/service.h"

namespace lockstep {

// Answers a request beneath /api/ that the gate has let in. Throws for one that is wrong.
HttpReply answer_api(const HttpRequest& request, const Bearer& bearer, Service service);
// {"error": MESSAGE}
HttpReply error_reply(unsigned status, const std::string& message);

}  // namespace lockstep
