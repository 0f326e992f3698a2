#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <span>
#include "controller/model/group.h"
#include "proto/control.pb.h"

namespace lockstep {

struct Patience {
  // A host that says nothing for this long is lost. It is also the agents' lease.
  Nanos silence = 30s;
  // A host whose oldest operation is this old, with no headway, has failed.
  Nanos stall = 120s;
  // Go on with the survivors.
  bool keep_going = false;
};

// What the caller must do after each input.
struct Actions {
  struct Send {
    size_t host;
    pb::Command command;
  };
  std::vector<Send> sends;
  // Streams to cut.
  std::vector<size_t> drops;
  // When to call on_timer.
  Instant wake_at;
};

struct Fault {
  size_t host = 0;
  std::string message;
  bool bad_input = false;
};

struct Outcome {
  // The last reply of each host that saw the request through.
  std::map<size_t, pb::Report> replies;
  std::map<size_t, ClockMap> clocks;
  std::vector<Fault> faults;
  // The run cannot go on.
  bool aborted = false;
};

// Drives agents through one request at a time. It does no I/O and reads no clock: each input comes
// with the time and returns actions, so that it can be simulated. Every wait has a limit.
class Coordinator {
 public:
  enum class Stage : uint8_t {
    kIdle,
    kGreeting,
    kAsking,
    kPreparing,
    kProbingBefore,
    kRunning,
    kProbingAfter,
    kCollecting,
    kEnding,
  };

  Coordinator(size_t hosts, Patience patience) : patience_(patience), members_(hosts) {}

  // Requests. Hosts that are already lost are passed over. Only end() may interrupt another.
  Actions greet(const pb::Hello& hello, Instant now);
  Actions ask(const std::vector<Assignment>& queries, Instant now);
  // A phase. With an `interval`, agents stream their Intervals, which are the caller's to read.
  Actions run(std::span<const Group> groups, Nanos interval, Instant now);
  Actions end(Instant now);
  // Ends the phase's timed work early.
  Actions stop(Instant now);
  // As if a worker had finished.
  Actions stonewall(Instant now);

  // Events.
  Actions on_report(size_t host, pb::Report report, Instant now);
  Actions on_closed(size_t host, const std::string& reason, Instant now);
  Actions on_timer(Instant now);

  // A request is over when the stage is kIdle again.
  Stage stage() const { return stage_; }
  Outcome take_outcome() { return std::exchange(outcome_, {}); }
  bool has_aborted() const { return outcome_.aborted; }
  bool is_live(size_t host) const { return members_[host].standing == Standing::kLive; }
  bool is_awaited(size_t host) const { return members_[host].awaited; }
  // The instant that was named for the current phase.
  Instant start_at() const { return start_at_; }

 private:
  enum class Standing : uint8_t { kLive, kLeaving, kGone };

  struct Member {
    Standing standing = Standing::kLive;
    // It owes the current stage a reply.
    bool awaited = false;
    Instant heard_at;
    Instant runner_heard_at;
    Instant pinged_at;
    // The probe in flight, if any, and how many are to follow it.
    std::optional<Instant> probe_sent_at;
    int probes_left = 0;
    ClockProbe best_probe;
  };

  void open_request(Stage stage, Instant now);
  void await(size_t host);
  void arrive(size_t host);
  void advance();
  void send(size_t host, pb::Command command);
  void dismiss(size_t host);
  Actions take_actions();

  void on_reply(size_t host, pb::Report report);
  void on_progress(size_t host, const pb::Progress& progress);
  void raise_stonewall();
  void send_stop(bool only_stonewalls);

  void begin_probing(Stage stage, int rounds);
  void launch_probes();
  void send_probe(size_t host);
  void on_pong(size_t host, const pb::Pong& pong);
  void name_start();
  void collect();

  void check_on(size_t host);
  // A lost host is cut off. One that has only failed is asked to clear up.
  void lose(size_t host, const std::string& message);
  void fail(size_t host, const std::string& message, bool bad_input = false);
  std::vector<size_t> live_participants() const;

  Patience patience_;
  std::vector<Member> members_;
  Stage stage_ = Stage::kIdle;
  Instant now_;
  Instant ticked_at_;
  Actions actions_;
  Outcome outcome_;

  std::vector<size_t> participants_;
  size_t awaited_ = 0;
  // When the stage began, or last had a reply.
  Instant advanced_at_;
  std::deque<size_t> unprobed_;
  size_t probes_in_flight_ = 0;
  uint64_t most_workers_ = 0;
  Instant probing_began_at_;
  Instant start_at_;
  bool stop_pending_ = false;
};

}  // namespace lockstep
