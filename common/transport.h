#pragma once

namespace lockstep {

// The largest gRPC message that either side accepts. Progress logs are budgeted to stay far below.
inline constexpr int kMaxMessageBytes = 32 << 20;

// gRPC logs every refused handshake, and we report those in our own words. Call before any gRPC.
// GRPC_VERBOSITY in the environment brings its log back.
void silence_grpc_log();

}  // namespace lockstep
