#pragma once

#include <condition_variable>
#include <mutex>
#include <string>

#include "agent/core/permissions.h"
#include "agent/runner/journal.h"
#include "agent/service/controller_link.h"

namespace lockstep {

// Greets controllers, lets one at a time run, and tells the others who holds the agent.
class Reception {
 public:
  Reception(const Permissions& permissions, const std::string& state_directory)
      : permissions_(permissions), journals_(state_directory, permissions) {}

  // Undoes what runs left when an earlier agent died together with its runner.
  void clear_last_life() const;

  // Returns when the stream is over, and the run with it.
  void serve(const ControllerLink& link);

 private:
  void admit(const pb::Hello& hello);
  void host_run(const pb::Hello& hello, const ControllerLink& link);
  void mark_closing();
  void vacate();

  const Permissions& permissions_;
  JournalShelf journals_;
  std::mutex mutex_;
  std::condition_variable vacated_;
  // Both empty while the agent is free.
  std::string holder_;
  std::string run_id_;
  bool closing_ = false;
};

}  // namespace lockstep
