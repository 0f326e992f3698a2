#pragma once

#include <cstdint>
#include <string>

namespace lockstep {

// kPrivate is a socket that an agent of our own inherited.
enum class LinkKind : uint8_t { kPrivate, kPlain, kEncrypted };

// Turns gRPC's account of why a stream ended into a cause and a remedy.
std::string explain_stream_end(const std::string& grpc_message, bool agent_had_answered,
                               LinkKind kind);

}  // namespace lockstep
