#include "agent/core/shared_headway.h"

#include <algorithm>
#include <system_error>
#include <thread>

#include <utility>
#include "common/units.h"

namespace lockstep {
namespace {

// Any operation may queue this long behind other users' work.
constexpr Nanos kQueueTime = 5s;
constexpr Nanos kLongestExcuse = 30min;
// The slowest that working storage is taken to be. A device can be slower, as its backlog shows.
constexpr double kSlowestDevice = 4.0 * kMiB;
constexpr double kSlowestServer = 1.0 * kMiB;
// Less than this may be only the runner's own reports.
constexpr uint64_t kLeastUnflushed = 64 * kKiB;

}  // namespace

void SharedHeadway::watch(const std::string& name, Storage storage) {
  const uint64_t written = storage.written_bytes();
  const std::scoped_lock lock(mutex_);
  watched_[name] = {.storage = std::move(storage), .written_before = written};
}

void SharedHeadway::expect(const std::string& name, uint64_t bytes, bool direct) {
  const std::scoped_lock lock(mutex_);
  // Some storage shows no signs of life but its answers.
  if (!watched_.contains(name)) return;
  watched_.at(name).in_flight += bytes;
  watched_.at(name).direct = direct;
}

bool SharedHeadway::excuses(Instant quiet_since, Instant now) {
  const std::scoped_lock lock(mutex_);
  bool excused = false;
  for (auto& [name, watched] : watched_) excused = watched.excuses(quiet_since, now) || excused;
  return excused;
}

bool SharedHeadway::Watched::excuses(Instant since, Instant now) {
  const uint64_t backlog = storage.backlog_bytes ? storage.backlog_bytes() : UINT64_MAX;
  const uint64_t last_activity = std::exchange(activity, storage.activity() + pings->answered);
  const bool is_new = std::exchange(quiet_since, since) != since;
  if (is_new) {
    const uint64_t written = storage.written_bytes() - written_before;
    unflushed = direct ? 0 : std::min(written, backlog);
    least_backlog = backlog;
  }
  const bool flushes = unflushed >= kLeastUnflushed;
  const double owed_s =
      static_cast<double>(in_flight + unflushed) / (storage.ping ? kSlowestServer : kSlowestDevice);
  const bool in_time = now - since < std::min(kQueueTime + from_seconds(owed_s), kLongestExcuse);
  if (flushes && in_time && storage.ping) send_ping();
  // A flush may also have to wait for what others wrote. A backlog cannot reach new lows for ever.
  const bool drains = !direct && backlog < least_backlog;
  least_backlog = std::min(least_backlog, backlog);
  return !is_new && activity != last_activity && (in_time || drains);
}

void SharedHeadway::Watched::send_ping() {
  if (pings->waiting.exchange(true)) return;
  try {
    std::thread([ping = storage.ping, state = pings] {
      if (ping()) ++state->answered;
      state->waiting = false;
    }).detach();
  } catch (const std::system_error&) {
    pings->waiting = false;
  }
}

}  // namespace lockstep
