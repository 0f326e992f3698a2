#include "agent/workloads/net/path_watch.h"

#include <algorithm>

#include "agent/workloads/net/greeting.h"

namespace lockstep {
namespace {

constexpr size_t kMostStretches = 64;
constexpr Nanos kProbeGap = 15ms;
// Beyond the quiet time, so that one lost packet or one time-out of TCP's is no silence.
constexpr Nanos kSilenceGrace = 300ms;

}  // namespace

PathWatch::PathWatch(const DataPort& port, const pb::NetJob::End& end, int socket)
    : port_(port), end_(end) {
  for (std::vector<Stretch>& kept : stretches_) kept.reserve(kMostStretches);
  if (end.quiet_ns() <= 0) return;
  quiet_ = std::min<Nanos>(Nanos(end.quiet_ns()), 24h) + (2 * handshake_time(socket));
  // A flow that has broken already says so once it is used.
  ::getpeername(socket, reinterpret_cast<sockaddr*>(&peer_.storage), &peer_.size);
  peer_ = peer_.with_port(end.peer_port());
}

void PathWatch::begin(Instant start) { ticked_at_ = heard_at_ = answered_at_ = start; }

void PathWatch::note(pb::Silence::Kind kind, Stretch stretch) {
  if (kind != pb::Silence::ABSENCE && stretch.length() - kSilenceGrace < quiet_) return;
  std::vector<Stretch>& kept = stretches_.at(kind);
  if (kept.size() < kMostStretches) {
    kept.push_back(stretch);
    return;
  }
  Stretch& shortest = *std::ranges::min_element(kept, {}, &Stretch::length);
  if (shortest.length() < stretch.length()) shortest = stretch;
}

void PathWatch::probe(Instant now) {
  if (end_.peer_port() == 0 || now - probed_at_ < kProbeGap) return;
  probed_at_ = now;
  try {
    if (!prober_) prober_.emplace(port_, peer_, end_.peer());
  } catch (const Error&) {
    // The route has gone with the path.
    return;
  }
  read_answers();
  std::array<char, kProbeBytes> room{};
  prober_->send(to_ns(now), room);
}

// A probe that waited for its neighbour's address went out long after it was sent, so the path is
// known to be there only from when the answer is seen.
void PathWatch::read_answers() {
  while (prober_ && prober_->receive()) {
    probes_cross_ = true;
    path_was_there(ticked_at_, false);
  }
}

void PathWatch::path_was_there(Instant at, bool unending) {
  note(pb::Silence::PATH, {std::max(heard_at_, answered_at_), at, unending});
  answered_at_ = std::max(answered_at_, at);
}

void PathWatch::end_silence(Instant now, bool unending) {
  if (!unending) tick(now);
  read_answers();
  path_was_there(now, unending);
  note(pb::Silence::FLOW, {heard_at_, now, unending});
}

void PathWatch::end(Instant now, pb::FlowReport& report) {
  if (now - ticked_at_ > kShortestAbsence) note(pb::Silence::ABSENCE, {ticked_at_, now});
  if (now - heard_at_ > quiet_) end_silence(now, true);
  report.set_probes_cross(probes_cross_);
  for (size_t kind = 0; kind < stretches_.size(); ++kind) {
    for (const Stretch& stretch : stretches_.at(kind)) {
      pb::Silence& silence = *report.add_silences();
      silence.set_kind(static_cast<pb::Silence::Kind>(kind));
      silence.set_from_at_ns(to_ns(stretch.from));
      silence.set_to_at_ns(to_ns(stretch.to));
      silence.set_unending(stretch.unending);
    }
  }
}

}  // namespace lockstep
