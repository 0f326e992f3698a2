#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>
#include "controller/model/agenda.h"
#include "controller/model/host.h"
#include "controller/session/driver.h"
#include "controller/session/run_aborted.h"
#include "proto/control.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// One run, as the steps of one test see it: only its own hosts, and its own figures. Calls block,
// and throw RunAborted on a fault or an interrupt.
class Session {
 public:
  // Takes a timed group through a phase, perhaps beside those of other tests.
  using RunTimed = std::function<GroupRecord(Group)>;

  // The driver and the part must outlive this. Without `run_timed`, each group is a phase.
  Session(Driver& driver, const Part& part, Concurrency concurrency, RunTimed run_timed = {});

  // Hosts are known by their places in this list.
  const std::vector<HostSpec>& hosts() const { return hosts_; }
  // The first `limit` hosts, less observers and those lost under --keep-going.
  std::vector<size_t> live_hosts(size_t limit = SIZE_MAX) const;
  const pb::Welcome& welcome(size_t host) const;
  const std::string& run_id() const;

  // Untimed queries, at most one a host, all at once. `purpose` is shown while they take.
  std::map<size_t, Any> ask(const std::string& purpose, const std::vector<Assignment>& queries);
  // The same query for each of the hosts.
  std::map<size_t, Any> ask(const std::string& purpose, const std::vector<size_t>& hosts,
                            const google::protobuf::Message& query);
  // Observers join every phase that gives a figure.
  GroupRecord run(Group phase);
  void pause(Nanos span) { driver_.pause(span); }
  Instant now() const { return driver_.now(); }
  // For a step that ends well by itself once it is interrupted: Ctrl-C then gives it some time.
  void defer_interrupts(bool defers) { driver_.defer_interrupts(defers); }
  bool is_interrupted() const { return driver_.is_interrupted(); }
  Nanos stall_timeout() const { return driver_.timing().patience.stall; }
  // Tells the user now, where a note waits for the end.
  void announce(const std::string& text) { notify(driver_.ledger().watchers().on_news, text); }
  void raise(const RunEvent& event) { notify(driver_.ledger().watchers().on_event, event); }
  // Empty where the run came from no command.
  std::vector<std::string> command_line() const {
    const auto& words = driver_.ledger().result().command();
    return {words.begin(), words.end()};
  }

  const Part& part() const { return part_; }
  // The one object of this type that all of the run's tests share.
  template <typename State>
  State& state_of_run() {
    return driver_.state<State>();
  }

  // Runs a step as if only these hosts were live and none observed, and returns what it would have
  // published. `purpose` is shown meanwhile.
  std::vector<pb::Measurement> rehearse(const Step& step, const std::vector<size_t>& hosts,
                                        const std::string& purpose);
  // From now on nothing is published, and `purpose` is shown before each test's name.
  void mute(const std::string& purpose) { muted_for_ = purpose; }
  bool is_muted() const { return muted_for_.has_value(); }

  // Adds to the result, and returns the measurement's place among this test's.
  size_t publish(pb::Measurement measurement);
  void revise(size_t place, pb::Measurement measurement);
  // This test's hosts and figures, at the places that they have here.
  const pb::Result& result() const;
  // A fact about the whole run; one that is already there is not repeated. A muted session has
  // none.
  void note(const std::string& text);
  // The same for a note that quotes this test's figures: it says which test, and whether it ran
  // alone.
  void note_on_figures(const std::string& text);
  void add_inventory(size_t host, const std::string& name, const std::string& fact);
  // Records an error, so that the run will count as failed, and goes on.
  void report_error(const Error& error);

 private:
  std::vector<Assignment> for_fleet(std::vector<Assignment> requests) const;

  Driver& driver_;
  const Part& part_;
  Concurrency concurrency_;
  RunTimed run_timed_;
  std::vector<HostSpec> hosts_;
  std::map<size_t, size_t> own_place_of_;
  std::optional<std::set<size_t>> only_hosts_;
  std::optional<std::string> muted_for_;
  // Each figure's place in the run's result.
  std::vector<size_t> published_;
  // Few steps look back, so it is copied only when they do.
  mutable pb::Result view_;
};

}  // namespace lockstep
