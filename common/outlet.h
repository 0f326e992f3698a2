#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/clock.h"
#include "common/descriptor.h"

namespace lockstep {

// Writes text in order from a thread of its own, so that a reader that pauses holds up nobody.
class Outlet {
 public:
  Outlet();
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  // What is still unwritten is given up.
  ~Outlet();

  // Keeps the descriptor open for as long as a write may be using it, and returns its number.
  int adopt(Descriptor descriptor);
  // While the reader keeps up, the text is written when this returns. Otherwise it is queued; only
  // a backlog of 64 MiB makes the caller wait.
  void write(int fd, std::string text);
  bool is_behind() const;
  // Whether everything was written before the reader had taken nothing for `patience`.
  bool drain(std::optional<Nanos> patience = std::nullopt);
  // The errno of the first write to that descriptor that failed since the last call, or 0.
  int take_error(int fd);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Once `interrupted` says so, no wait for a reader lasts over a second.
void end_output_waits_when(bool (*interrupted)());
// Whether a wait for a reader that has taken nothing since then should end.
bool is_out_of_patience(Instant idle_since, std::optional<Nanos> patience);

}  // namespace lockstep
