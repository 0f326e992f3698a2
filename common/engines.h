#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// What an engine can do. The controller refuses by it, and the agent sets its workers up by it.
struct EngineAbilities {
  std::string_view name;
  // It can have several operations in flight, and those may be on different files.
  bool queues = false;
  // A write is stable when it returns.
  bool is_stable = false;
  bool queues_across_files = false;
  // Every operation is a system call on the worker's own thread.
  bool plain_calls = false;
  bool always_cached = false;
  // It writes to memory, so that msync applies and the flags of open do not.
  bool maps = false;
  bool moves_data = true;
  // It takes or frees each operation's space, and touches no buffer.
  bool only_space = false;
  // Memory beside the buffers, the kernel's included: for a worker, and for each place in its
  // queue.
  uint64_t worker_bytes = 0;
  uint64_t slot_bytes = 0;
};

// The engines that work on a descriptor. Each NAME is a choice of --engine, and has a
// make_NAME_engine in a file of agent/engines/.
// clang-format off
#define LOCKSTEP_FILE_ENGINES(ENGINE) \
  ENGINE(psync, .plain_calls = true) \
  ENGINE(sync, .plain_calls = true) \
  ENGINE(vector, .plain_calls = true) \
  ENGINE(allocate, .plain_calls = true, .only_space = true) \
  ENGINE(discard, .plain_calls = true, .only_space = true) \
  ENGINE(stdio, .always_cached = true) \
  ENGINE(mmap, .always_cached = true, .maps = true) \
  ENGINE(posixaio, .queues = true, .queues_across_files = true, .slot_bytes = 40'000) \
  ENGINE(uring, .queues = true, .queues_across_files = true, .worker_bytes = 128'000, .slot_bytes = 1500) \
  ENGINE(libaio, .queues = true, .queues_across_files = true, .worker_bytes = 16'000, .slot_bytes = 1200)
// clang-format on

// Also knows "null", and the clients of common/target.h. Throws bad_input for any other name.
const EngineAbilities& engine_abilities(std::string_view name);
// Those that a user can choose.
std::vector<std::string> engine_names();

}  // namespace lockstep
