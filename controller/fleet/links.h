#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/address.h"
#include "common/clock.h"
#include "common/credentials.h"
#include "common/descriptor.h"
#include "proto/control.pb.h"

namespace lockstep {

// Where an agent is: behind a socket that is already connected, or else at "host:port".
struct Endpoint {
  std::string address;
  Descriptor socket;
  // Why there is no agent, for one that could not be started. Its stream ends at once.
  std::string absent_because;
};

struct LinkEvent {
  size_t host = 0;
  // Absent when the stream has ended, which is then explained in words for the user.
  std::optional<pb::Report> report;
  std::string closed_because;
};

// One gRPC stream to each agent, all served by the thread that calls next().
class Links {
 public:
  // Without credentials, addresses are reached unencrypted.
  Links(std::vector<Endpoint> endpoints, const std::optional<Credentials>& credentials);
  ~Links();

  // Queues the command; it never blocks.
  void send(size_t host, const pb::Command& command);
  void drop(size_t host);
  // Nothing if the deadline comes first.
  std::optional<LinkEvent> next(Instant deadline);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Those of the addresses at which an agent answers within a few seconds.
std::vector<Address> find_running_agents(const std::vector<Address>& addresses,
                                         const std::optional<Credentials>& credentials);

}  // namespace lockstep
