#pragma once

#include <google/protobuf/message.h>

#include <mutex>

#include "common/clock.h"
#include "common/descriptor.h"

namespace lockstep {

// Messages between an agent and its runner, each behind its length, over a Unix socket.
class MessagePipe {
 public:
  explicit MessagePipe(Descriptor socket) : socket_(std::move(socket)) {}

  // For any thread. If the other side has gone the message is lost, and receive() tells of it.
  void send(const google::protobuf::Message& message);
  // Blocks; false once the other side has gone.
  bool receive(google::protobuf::Message& message);
  bool wait(Nanos limit) const;
  // Releases every thread that is blocked on either end.
  void shut_down();

 private:
  Descriptor socket_;
  std::mutex one_sender_;
};

}  // namespace lockstep
