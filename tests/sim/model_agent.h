#pragma once

#include <optional>
#include <vector>

#include "proto/control.pb.h"
#include "tests/sim/world.h"

namespace lockstep::sim {

enum class Mishap : uint8_t {
  kNone,
  // The stream closes.
  kCrash,
  // Nothing more is heard.
  kFreeze,
  // Only pings are answered.
  kFrozenRunner,
  // An operation never ends, and Progress says so.
  kStall,
  // It reports a Failure.
  kError,
};

// An agent with one worker, which follows the protocol and remembers what truly happened.
class ModelAgent {
 public:
  static constexpr uint64_t kBlockBytes = 4096;

  // An empty report stands for the closing of the stream.
  using Send = std::function<void(std::optional<pb::Report>)>;

  ModelAgent(World& world, Send send) : world_(world), send_(std::move(send)), clock_(world) {}

  // It strikes soon after the agent has received that many commands.
  void doom(Mishap mishap, uint64_t after_commands);
  void receive(const pb::Command& command);

  Mishap suffered() const { return suffered_; }
  bool was_told_to_end() const { return told_to_end_; }

  // In true time, for the latest phase.
  struct History {
    std::optional<Instant> ready_at;
    std::optional<Instant> started_at;
    std::optional<Instant> stopped_at;
    std::optional<Instant> told_to_collect_at;
    std::vector<Instant> completions;
  };
  const History& history() const { return history_; }

 private:
  void obey(const pb::Command& command);
  void strike();
  void reply(const pb::Report& report);
  // Does the step later, unless the runner can't by then.
  void work_for(Nanos time, std::function<void()> step);
  void report_progress(uint64_t phase);

  void prepare(const pb::Prepare& request);
  void operate();
  pb::Report record() const;

  World& world_;
  Send send_;
  DriftingClock clock_;

  Mishap fate_ = Mishap::kNone;
  uint64_t commands_until_fate_ = 0;
  Mishap suffered_ = Mishap::kNone;
  Instant struck_at_;
  bool told_to_end_ = false;

  uint64_t phase_ = 0;
  bool busy_ = false;
  pb::Group request_;
  Nanos usual_operation_{0};
  Instant stop_at_;
  History history_;
};

}  // namespace lockstep::sim
