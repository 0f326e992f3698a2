#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "controller/trace/trace_sink.h"
#include "proto/plan.pb.h"

namespace lockstep {

// What a program does, in sum.
struct Behaviour {
  struct Transfers {
    double calls = 0;
    double bytes = 0;
    // Those that began where the last on their open file ended.
    double sequential_bytes = 0;
    // Calls, by their size raised to a power of two.
    std::map<uint64_t, double> sizes;
    // How far into each file, by its path, they reached.
    std::unordered_map<uint64_t, uint64_t> extents;

    uint64_t size_at(double share_of_calls) const;
  };
  Transfers reads;
  Transfers writes;
  // By lane.
  std::map<std::string_view, double> calls;
  uint64_t threads = 0;
  // The most that had read or written, and had not yet ended.
  uint64_t most_busy_threads = 0;
  bool is_direct = false;
  bool is_synchronous = false;
  bool has_durations = false;
  // From its start to its end; and of all threads, in file calls and in their own work.
  double time_ns = 0;
  double file_ns = 0;
  double thinking_ns = 0;
  Unseen unseen;

  double file_calls() const;
};

class BehaviourTally final : public TraceSink {
 public:
  explicit BehaviourTally(Behaviour& behaviour) : behaviour_(behaviour) {}

  void begin(bool has_durations) override { behaviour_.has_durations = has_durations; }
  void take(uint64_t thread, const FileCall& call) override;
  void end(const Unseen& unseen) override;

 private:
  struct Position {
    uint64_t path = 0;
    uint64_t offset = 0;
    bool appends = false;
  };
  void add(Behaviour::Transfers& transfers, uint64_t handle, uint64_t offset, uint64_t length);

  Behaviour& behaviour_;
  std::array<double, kCallRows.size()> counts_{};
  std::unordered_map<uint64_t, Position> open_;
  std::unordered_map<uint64_t, uint64_t> last_end_ns_;
  std::set<uint64_t> busy_;
};

// A few lines, each with its newline.
std::string describe_behaviour(const Behaviour& behaviour);
// A sentence for each thing that the trace lacks.
std::vector<std::string> describe_unseen(const Behaviour& behaviour);
// Ordinary tests that write and read as it does. It has none where the program moved no data.
pb::PlanSpec imitation_of(const Behaviour& behaviour);

}  // namespace lockstep
