#include "common/thread_room.h"

#include <fmt/format.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "common/error.h"
#include "common/units.h"

namespace lockstep {
namespace {

std::optional<rlim_t> soft_limit(int resource) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

std::string address_space_advice() {
  const auto limit = soft_limit(RLIMIT_AS);
  return limit ? fmt::format("ulimit -v (now {}) or ", *limit / kKiB) : "";
}

std::string thread_limit_advice() {
  const auto limit = soft_limit(RLIMIT_NPROC);
  return fmt::format("raise {}ulimit -u (now {}) or the cgroup's pids.max", address_space_advice(),
                     limit ? std::to_string(*limit) : "unlimited");
}

void* pass_gate(void* gate) {
  const std::scoped_lock lock(*static_cast<std::mutex*>(gate));
  return nullptr;
}

// With 0, the stacks are of the usual size.
void prove_threads(size_t wanted, size_t stack_bytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_bytes > 0) pthread_attr_setstacksize(&attributes, stack_bytes);
  std::vector<pthread_t> started;
  started.reserve(wanted);
  std::mutex gate;
  {
    const std::scoped_lock closed(gate);
    for (pthread_t thread{};
         started.size() < wanted && pthread_create(&thread, &attributes, pass_gate, &gate) == 0;) {
      started.push_back(thread);
    }
  }
  for (const pthread_t thread : started) pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  if (started.size() == wanted) return;
  throw failure(fmt::format("{} threads are needed, and only {} can start; {}", wanted,
                            started.size(), thread_limit_advice()));
}

}  // namespace

size_t threads_of_an_agent() {
  // One of gRPC's pools has a thread for each core, within these bounds.
  return 14 + std::clamp<size_t>(std::thread::hardware_concurrency(), 2, 32);
}

void require_thread_room(size_t threads) { prove_threads(threads, 0); }

void require_task_room(size_t threads) {
  // A limit above this is rare, and proving it would slow a large start.
  constexpr size_t kMostProved = 4096;
  prove_threads(std::min(threads, kMostProved), 256 * kKiB);
}

void spare_address_space() {
  if (soft_limit(RLIMIT_AS)) ::mallopt(M_ARENA_MAX, 1);
}

std::string explain_shortage(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return fmt::format("out of memory; raise {}the cgroup's limit, or ask for less",
                       address_space_advice());
  }
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  if (system != nullptr && system->code() == std::errc::resource_unavailable_try_again) {
    return fmt::format("cannot start a thread; lower --threads, or {}", thread_limit_advice());
  }
  return error.what();
}

}  // namespace lockstep
