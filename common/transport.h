#pragma once

namespace lockstep {

// The largest gRPC message that either side accepts. Progress logs are budgeted to stay far below.
inline constexpr int kMaxMessageBytes = 32 << 20;

// Call before any gRPC. The first call changes the environment, so no other thread may be reading
// that or starting a process.
void configure_grpc();

}  // namespace lockstep
