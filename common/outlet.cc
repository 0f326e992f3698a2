#include "common/outlet.h"

#include <poll.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "common/units.h"

namespace lockstep {
namespace {

constexpr size_t kLargestBacklog = 64 * kMiB;
// Small enough that a slow reader is seen to make headway.
constexpr size_t kBytesAWrite = 16 * kKiB;
constexpr Nanos kOutletGlance = 50ms;

std::atomic<bool (*)()> output_interrupted = nullptr;  // NOLINT(*-non-const-global-variables)

}  // namespace

struct Outlet::State {
  struct Piece {
    int fd;
    std::string text;
  };

  // The errno, or 0.
  int deliver(const Piece& piece) {
    for (std::string_view rest = piece.text; !rest.empty() && !abandoned;) {
      const ssize_t written = ::write(piece.fd, rest.data(), std::min(rest.size(), kBytesAWrite));
      if (written >= 0) {
        rest.remove_prefix(written);
        moved_at = monotonic_now();
      } else if (errno == EAGAIN) {
        pollfd stream{.fd = piece.fd, .events = POLLOUT};
        ::poll(&stream, 1, 100);
      } else if (errno != EINTR) {
        return errno;
      }
    }
    return 0;
  }

  void deliver_first(std::unique_lock<std::mutex>& lock) {
    const Piece piece = std::move(queue.front());
    queue.pop_front();
    lock.unlock();
    const int error = deliver(piece);
    lock.lock();
    if (error != 0) errors.emplace(piece.fd, error);
    backlog -= piece.text.size();
    changed.notify_all();
  }

  void serve() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return abandoned || !queue.empty(); });
      if (abandoned) return;
      deliver_first(lock);
    }
  }

  bool await_backlog(std::unique_lock<std::mutex>& lock, size_t most,
                     std::optional<Nanos> patience) {
    const Instant began = monotonic_now();
    while (!changed.wait_for(lock, kOutletGlance, [&] { return backlog <= most; })) {
      if (is_out_of_patience(std::max(began, moved_at.load()), patience)) return false;
    }
    return true;
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Piece> queue;
  size_t backlog = 0;
  std::map<int, int> errors;
  std::vector<Descriptor> adopted;
  bool has_thread = false;
  std::atomic<bool> abandoned = false;
  std::atomic<Instant> moved_at;
};

Outlet::Outlet() : state_(std::make_shared<State>()) {}

Outlet::~Outlet() {
  const std::scoped_lock lock(state_->mutex);
  state_->abandoned = true;
  state_->changed.notify_all();
}

int Outlet::adopt(Descriptor descriptor) {
  const std::scoped_lock lock(state_->mutex);
  return state_->adopted.emplace_back(std::move(descriptor)).get();
}

void Outlet::write(int fd, std::string text) {
  std::unique_lock lock(state_->mutex);
  if (text.empty() || !state_->await_backlog(lock, kLargestBacklog, std::nullopt)) return;
  const bool kept_up = state_->backlog == 0;
  state_->backlog += text.size();
  state_->queue.push_back({fd, std::move(text)});
  try {
    // Detached, since nothing can end a write to a terminal that is paused.
    if (!state_->has_thread) std::thread([state = state_] { state->serve(); }).detach();
    state_->has_thread = true;
  } catch (const std::system_error&) {
    // The text may be the one that says that no thread can be started.
    state_->deliver_first(lock);
  }
  state_->changed.notify_all();
  if (kept_up) state_->changed.wait_for(lock, kOutletGlance, [&] { return state_->backlog == 0; });
}

bool Outlet::is_behind() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->backlog > 0;
}

bool Outlet::drain(std::optional<Nanos> patience) {
  std::unique_lock lock(state_->mutex);
  return state_->await_backlog(lock, 0, patience);
}

int Outlet::take_error(int fd) {
  const std::scoped_lock lock(state_->mutex);
  const auto error = state_->errors.extract(fd);
  return error ? error.mapped() : 0;
}

void end_output_waits_when(bool (*interrupted)()) { output_interrupted = interrupted; }

bool is_out_of_patience(Instant idle_since, std::optional<Nanos> patience) {
  const auto interrupted = output_interrupted.load();
  if (interrupted != nullptr && interrupted()) patience = 1s;
  return patience && monotonic_now() - idle_since > *patience;
}

}  // namespace lockstep
