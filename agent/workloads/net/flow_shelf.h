#pragma once

#include <map>
#include <mutex>

#include "common/descriptor.h"

namespace lockstep {

// Sockets whose peers have proved the token, kept until a worker takes them. For any thread.
class FlowShelf {
 public:
  void put(uint32_t flow, Descriptor socket) {
    const std::scoped_lock lock(mutex_);
    sockets_[flow] = std::move(socket);
  }

  // Empty if the flow was never opened.
  Descriptor take(uint32_t flow) {
    const std::scoped_lock lock(mutex_);
    auto node = sockets_.extract(flow);
    return node ? std::move(node.mapped()) : Descriptor();
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    sockets_.clear();
  }

 private:
  std::mutex mutex_;
  std::map<uint32_t, Descriptor> sockets_;
};

}  // namespace lockstep
