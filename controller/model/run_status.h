#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace lockstep {

// Only the service has runs that are queued, and only a history has files that are unreadable.
enum class RunStatus : uint8_t { kQueued, kRunning, kOk, kFailed, kInterrupted, kUnreadable };

// As results and their summaries store it.
inline std::string name_of(RunStatus status) {
  constexpr std::array kNames = {"queued", "running", "ok", "failed", "interrupted", "unreadable"};
  return kNames.at(static_cast<size_t>(status));
}

// `Run` is a result or its summary.
template <typename Run>
bool has_status(const Run& run, RunStatus status) {
  return run.status() == name_of(status);
}

template <typename Run>
void set_status(Run& run, RunStatus status) {
  run.set_status(name_of(status));
}

}  // namespace lockstep
