#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "common/descriptor.h"
#include "controller/service/admission.h"
#include "controller/service/result_keeper.h"
#include "controller/service/site_fleet.h"
#include "controller/store/store.h"
#include "proto/queue.pb.h"

namespace lockstep {

// The runs that have not ended. One starts when no earlier one wants a host or a place of its own.
// Each is in the database from before it is accepted until its result is on the disk.
class Queue {
 public:
  // Takes up what an earlier service left. Both must outlive this.
  Queue(Store& store, SiteFleet& site, size_t most_runs);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { stop(); }

  // No run starts before this, so a service that cannot listen spoils none.
  void begin();
  // A full queue is an Error with the number EAGAIN.
  pb::RunSummary submit(const pb::Submission& submission, const std::string& owner,
                        const std::string& schedule = "", const Origins& origins = {});
  pb::DryRunReply dry_run(const pb::Submission& submission, const Origins& origins = {}) const;
  pb::RunSummary cancel(const std::string& name, const std::string& who);
  // Interrupts what runs, and waits for it. The rest stays for the next start.
  // Says whether anything ran.
  bool stop();

  void save_held_results() { results_.try_again(); }

  // Of any run, with its recent samples if asked.
  pb::RunState state(const std::string& name, bool with_samples = false);
  // Returns at once if it has.
  void await_end(const std::string& id, Nanos at_most);
  pb::FleetState fleet();
  // By runs that have begun.
  std::set<std::string> held_hosts();
  // Its run that has not ended, if any.
  std::optional<pb::RunSummary> run_of(const std::string& schedule);
  // Nothing once it has ended.
  std::optional<pb::Submission> submission_of(const std::string& id);
  // The ids of the runs that have ended since this was last called.
  std::vector<std::string> take_ended();
  // The same for the events that runs have raised.
  std::vector<pb::Event> take_events();
  // How many runs have ended with each status, and with each verdict, since the start.
  std::map<std::string, uint64_t> ended();
  std::string series_path(const std::string& name);

 private:
  struct Job {
    std::string file;
    pb::RunSummary summary;
    pb::Submission submission;
    Reservation reservation;
    // It has a process, or had one under an earlier service, or is being closed.
    bool begun = false;
    std::atomic<bool> stop = false;
    std::string why_stopped;
    pb::RunState seen;
    uint64_t events_taken = 0;
  };

  void restore();
  void await_earlier_processes();
  void start_what_can();
  bool must_give_way(Job& job);
  void carry(Job& job);
  void close(Job& job, RunEnding ending = {});
  pb::RunOrder order_of(const Job& job) const;
  pb::RunState state_of(const Job& job) const;
  Job* job_with(const std::string& id);

  Store& store_;
  ResultKeeper results_{store_};
  SiteFleet& site_;
  size_t most_runs_;
  // Every run's process holds this, so a new service can tell when those of an old one have gone.
  Descriptor processes_lock_;

  // Taken before the database's own.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Job> jobs_;
  bool recovered_ = false;
  bool stopping_ = false;
  size_t carriers_ = 0;
  std::map<std::string, uint64_t> ended_;
  std::vector<std::string> newly_ended_;
  std::vector<pb::Event> new_events_;
  std::map<std::string, std::string> host_errors_;
  std::jthread recovery_;
};

}  // namespace lockstep
