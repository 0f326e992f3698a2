#pragma once

#include <functional>

#include "proto/control.pb.h"

namespace lockstep {

// One controller's stream, without gRPC's headers.
struct ControllerLink {
  // Blocks; false once the stream has ended.
  std::function<bool(pb::Command&)> receive;
  // For any thread. It blocks while the controller isn't reading.
  std::function<void(const pb::Report&)> send;
  // Ends the stream, which releases both of the above.
  std::function<void()> cut;
};

}  // namespace lockstep
