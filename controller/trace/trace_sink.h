#pragma once

#include "common/file_call.h"
#include "controller/trace/path_table.h"

namespace lockstep {

// What a tracer could not see.
struct Unseen {
  // Of the files beneath the directory.
  uint64_t mapped_bytes = 0;
  // The queues that the program set up for io_uring or libaio.
  uint64_t queues = 0;
};

// Takes the calls of a trace in order. Their paths are in a table that it shares with the reader.
class TraceSink {
 public:
  virtual ~TraceSink() = default;

  // Without durations, the time between two calls is partly that of the first.
  virtual void begin(bool /*has_durations*/) {}
  virtual void take(uint64_t thread, const FileCall& call) = 0;
  virtual void end(const Unseen& /*unseen*/) {}
};

class BothSinks final : public TraceSink {
 public:
  BothSinks(TraceSink& first, TraceSink& second) : sinks_{&first, &second} {}

  void begin(bool has_durations) override {
    for (TraceSink* sink : sinks_) sink->begin(has_durations);
  }
  void take(uint64_t thread, const FileCall& call) override {
    for (TraceSink* sink : sinks_) sink->take(thread, call);
  }
  void end(const Unseen& unseen) override {
    for (TraceSink* sink : sinks_) sink->end(unseen);
  }

 private:
  std::array<TraceSink*, 2> sinks_;
};

}  // namespace lockstep
