#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "proto/net.pb.h"

namespace lockstep {

// Works out loss, reordering and jitter from the numbered datagrams of one flow.
class Arrivals {
 public:
  struct Datagram {
    uint64_t number = 0;
    // How many messages the socket had dropped, in all, when this one was queued.
    uint32_t drops = 0;
  };

  // With receive offload, one dropped message may hold many datagrams.
  explicit Arrivals(uint64_t most_per_message) : most_per_message_(most_per_message) {}

  void add(const Datagram& datagram) {
    if (datagram.number < next_) ++reordered_;
    const uint64_t gap = datagram.number - std::min(datagram.number, next_);
    const uint64_t dropped = datagram.drops - drops_;
    socket_drops_ += std::clamp(gap, dropped, dropped * most_per_message_);
    drops_ = datagram.drops;
    next_ = std::max(next_, datagram.number + 1);
    ++received_;
  }

  // Arrival less sending time. The offset between the two clocks cancels in the jitter.
  void add_transit(uint64_t ns) {
    const auto swing_ns = static_cast<int64_t>(ns - transit_ns_);
    if (transits_++ > 0) swing_ns_ += std::abs(static_cast<double>(swing_ns));
    transit_ns_ = ns;
  }

  // What is still on its way at the end is neither expected nor lost.
  void fill(pb::FlowReport& report) const {
    report.set_expected(next_);
    report.set_received(received_);
    report.set_socket_drops(std::min(socket_drops_, next_ - std::min(next_, received_)));
    report.set_reordered(reordered_);
    if (transits_ > 1) report.set_jitter_ns(swing_ns_ / static_cast<double>(transits_ - 1));
  }

 private:
  uint64_t most_per_message_;
  uint64_t next_ = 0;
  uint64_t received_ = 0;
  uint64_t reordered_ = 0;
  uint64_t socket_drops_ = 0;
  uint64_t transits_ = 0;
  uint32_t drops_ = 0;
  uint64_t transit_ns_ = 0;
  double swing_ns_ = 0;
};

}  // namespace lockstep
