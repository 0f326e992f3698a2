#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/model/group.h"

namespace lockstep {

// One worker's progress on the common timeline, in seconds from the phase's first start.
class Trace {
 public:
  enum class Counting : uint8_t { kBytes, kOps };

  Trace(const pb::Track& track, size_t host_position, double start_s, double end_s)
      : track_(&track), host_position_(host_position), start_s_(start_s), end_s_(end_s) {}

  const pb::Track& track() const { return *track_; }
  // Its host's place in GroupRecord::hosts.
  size_t host_position() const { return host_position_; }
  double start_s() const { return start_s_; }
  double end_s() const { return end_s_; }
  // By the worker's own clock.
  double seconds() const { return to_seconds(Nanos(track_->end_at_ns() - track_->start_at_ns())); }

  double total(Counting counting) const;

  // The work done by an instant: the log's entries on either side, and the line between them.
  struct Reading {
    double least = 0;
    double estimate = 0;
    double most = 0;
  };
  Reading at(double instant_s, Counting counting) const;
  double between(double from_s, double to_s, Counting counting) const {
    return at(to_s, counting).estimate - at(from_s, counting).estimate;
  }

 private:
  const pb::Track* track_;
  size_t host_position_;
  double start_s_;
  double end_s_;
};

// The workers of one lane, or of all lanes where none is named. They point into the record.
std::vector<Trace> traces_of(const GroupRecord& record, const std::optional<std::string>& lane);

}  // namespace lockstep
