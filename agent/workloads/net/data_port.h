#pragma once

#include <memory>
#include <string>

#include "agent/workloads/net/flow_shelf.h"
#include "agent/workloads/net/sockets.h"
#include "proto/net.pb.h"

namespace lockstep {

// An agent's TCP and UDP port for test traffic. A thread of its own answers callers that show the
// token and puts their sockets on the shelf; anyone else gets not one byte.
class DataPort {
 public:
  explicit DataPort(pb::OpenDataPort settings);
  ~DataPort();

  const pb::OpenDataPort& settings() const { return settings_; }
  // Empty where it listens on every address.
  const std::string& address() const { return address_; }
  const SocketAddress& source() const { return source_; }
  // Empty unless the network names one that packets can leave by.
  const std::string& interface() const { return interface_; }
  bool is_bound() const { return bound_; }
  // Makes a socket use that interface alone, where that is wanted and allowed.
  void bind_to_interface(int socket) const;
  uint16_t port() const;
  FlowShelf& shelf() { return shelf_; }

  // Stops answering repeated UDP greetings, and puts those flows on the shelf too.
  void finish_greetings();

 private:
  class Listener;

  void choose_interface();

  pb::OpenDataPort settings_;
  std::string address_;
  SocketAddress source_;
  std::string interface_;
  bool bound_ = false;
  FlowShelf shelf_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace lockstep
