#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace lockstep {

// A strand, once it has made that many calls. With none, it is the start.
struct CallStamp {
  uint32_t strand = 0;
  uint32_t calls = 0;
};

// Anything on which calls must keep their recorded order: a name, an open file, a stretch of data.
struct SharedThing {
  CallStamp changed;
  // Since then: the last of each strand.
  std::vector<CallStamp> used;
};

// Collects what one call must wait for.
class CallOrder {
 public:
  void begin(CallStamp call) {
    call_ = call;
    needs_.clear();
  }
  CallStamp call() const { return call_; }
  const std::vector<CallStamp>& needs() const { return needs_; }

  void follow(CallStamp earlier) {
    if (earlier.calls > 0 && earlier.strand != call_.strand) needs_.push_back(earlier);
  }
  void use(SharedThing& thing) {
    follow(thing.changed);
    const auto own = std::ranges::find(thing.used, call_.strand, &CallStamp::strand);
    (own == thing.used.end() ? thing.used.emplace_back() : *own) = call_;
  }
  void change(SharedThing& thing) {
    follow(thing.changed);
    for (const CallStamp user : thing.used) follow(user);
    thing.used.clear();
    thing.changed = call_;
  }

 private:
  CallStamp call_;
  std::vector<CallStamp> needs_;
};

}  // namespace lockstep
