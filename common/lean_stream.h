#pragma once

#include <array>
#include <utility>

namespace lockstep {

// gRPC's arguments for both ends of an agent's stream. Its messages are few and small, so gRPC's
// own pings, with which it sizes its window, would be a large part of a fleet's traffic. The window
// is fixed instead, at a size that carries a long record quickly over a slow path.
constexpr std::array<std::pair<const char*, int>, 3> lean_stream_arguments() {
  return {{{"grpc.http2.bdp_probe", 0},
           {"grpc.http2.lookahead_bytes", 4 << 20},
           {"grpc.enable_channelz", 0}}};
}

}  // namespace lockstep
