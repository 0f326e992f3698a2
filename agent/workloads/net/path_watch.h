#pragma once

#include <array>
#include <optional>
#include <vector>

#include "agent/workloads/net/prober.h"
#include "common/clock.h"
#include "proto/net.pb.h"

namespace lockstep {

// Notes when one end of a flow hears nothing, and when that end is not running at all.
//
// TCP waits ever longer to try again, so its silence can last twice as long as the outage. While
// the flow is silent, the peer's data port is therefore probed, and its first answer ends the
// silence of the path. A healthy flow sends no probes.
class PathWatch {
 public:
  // `socket` is the flow's.
  PathWatch(const DataPort& port, const pb::NetJob::End& end, int socket);

  void begin(Instant start);
  void tick(Instant now) {
    if (now - ticked_at_ > kShortestAbsence) [[unlikely]] {
      note(pb::Silence::ABSENCE, {ticked_at_, now});
    }
    ticked_at_ = now;
    if (now - heard_at_ > quiet_) [[unlikely]] {
      probe(now);
    }
  }
  void heard(Instant now) {
    if (now - heard_at_ > quiet_) [[unlikely]] {
      end_silence(now, false);
    }
    heard_at_ = now;
  }
  // The end means to sleep, which is no absence.
  void rest_until(Instant due) { ticked_at_ = due; }
  void end(Instant now, pb::FlowReport& report);

 private:
  static constexpr Nanos kShortestAbsence = 150ms;

  struct Stretch {
    Instant from;
    Instant to;
    bool unending = false;

    Nanos length() const { return to - from; }
  };

  void note(pb::Silence::Kind kind, Stretch stretch);
  void probe(Instant now);
  void read_answers();
  void path_was_there(Instant at, bool unending);
  void end_silence(Instant now, bool unending);

  const DataPort& port_;
  const pb::NetJob::End& end_;
  SocketAddress peer_;
  Nanos quiet_ = Nanos::max();
  Instant ticked_at_;
  Instant heard_at_;
  Instant answered_at_;
  Instant probed_at_;
  bool probes_cross_ = false;
  std::optional<Prober> prober_;
  std::array<std::vector<Stretch>, pb::Silence::Kind_ARRAYSIZE> stretches_;
};

}  // namespace lockstep
