#pragma once

#include <map>

#include "controller/trace/trace_sink.h"
#include "controller/trace/tracer_cost.h"

namespace lockstep {

// One thread of a traced program, on a clock that leaves out the tracer's cost. It passes the
// thread's calls on with their times, and those at which it waited for another thread.
class ThreadClock {
 public:
  // A moment at which one thread may have let another go on.
  struct Signal {
    uint64_t thread = 0;
    uint64_t calls = 0;
    int64_t clock_ns = 0;
    int64_t traced_ns = 0;
  };

  ThreadClock(uint64_t number, TracerCost& cost, TraceSink& sink, int64_t traced_ns)
      : number_(number), cost_(cost), sink_(sink), traced_ns_(traced_ns) {}

  // A system call begins, and later ends. Times are the tracer's.
  void enter(int64_t traced_ns);
  void leave(int64_t took_ns);
  // Each accounts for the call that has ended. Until one does, its time is the program's own.
  void emit(FileCall call);
  // It may have waited for another thread, which a later await() would show.
  void note_blocked();
  // It did.
  void drop_blocked_time();

  Signal signal();
  void await(const Signal& signal);
  // One that its process ended has done nothing of note since its last call.
  Signal exit(bool by_itself);

  int64_t entered_ns() const { return entered_ns_; }

 private:
  uint64_t number_;
  TracerCost& cost_;
  TraceSink& sink_;
  uint64_t calls_ = 0;
  int64_t clock_ns_ = 0;
  int64_t emitted_ns_ = 0;
  int64_t traced_ns_;
  int64_t entered_ns_ = 0;
  int64_t took_ns_ = 0;
  // The cost is a mean, so what a short gap lacks of it is taken from the next.
  int64_t credit_ns_ = 0;
  int64_t blocked_ns_ = 0;
  int64_t blocked_since_ns_ = 0;
  std::map<uint64_t, uint64_t> awaited_;
};

}  // namespace lockstep
