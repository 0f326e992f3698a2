#pragma once

#include <string>

namespace lockstep {

// Turns gRPC's account of why a stream ended into a cause and a remedy.
std::string explain_stream_end(const std::string& grpc_message, bool agent_had_answered,
                               bool encrypted);

}  // namespace lockstep
