#pragma once

#include "common/file_job.h"
#include "controller/model/plan.h"
#include "controller/search/trial.h"
#include "controller/storage/caches.h"
#include "controller/storage/hidden_cache.h"
#include "controller/storage/judge.h"
#include "controller/storage/space.h"
#include "proto/meta.pb.h"
#include "proto/tree.pb.h"

namespace lockstep {

// The surveys that the sets of one test have made, which are all from before its first load.
using Surveys = std::vector<TargetSurvey>;

// The files that a step's tests share, and the jobs that work on them. A family gives one kind of
// set; run_trial() and the searches do the rest. Its constructor touches no host, and throws
// bad_input for settings that cannot work.
class FileSet {
 public:
  FileSet(std::string family, Setup setup);
  FileSet(const FileSet&) = delete;
  FileSet& operator=(const FileSet&) = delete;
  virtual ~FileSet() = default;

  const Setup& setup() const { return setup_; }
  const Settings& settings() const { return setup_.settings; }
  Session& session() const { return *session_; }
  const TargetSurvey& survey() const { return survey_; }

  // Before the run. Tests have their names without the family's.
  virtual std::vector<std::string> tests() const { return settings().values("tests"); }
  virtual PlannedTest planned(const std::string& test) const { return {family_ + "." + test}; }
  virtual Params params() const;
  virtual SetFacts facts() const;
  // For one pass of that test on objects.
  virtual ObjectBill bill(const std::string& /*test*/) const { return {}; }
  // The user gave no size, and its tests move data of Lockstep's own.
  virtual bool is_size_open() const { return false; }
  // As in Step.
  virtual std::string lasting_files() const;

  // Looks at the target, and fits the set to what is there. It makes nothing.
  void open(Session& session, Surveys& surveys);
  // Behind the clients lies a cache that no observer empties.
  bool hides_a_cache() const { return survey_.has_hidden_cache() && survey_.observed_dir.empty(); }
  // Throws bad_input unless the tests can run, and their files fit.
  virtual void check() = 0;

  // A trial, in the order of run_trial(). First the files that it needs are made, off the clock.
  virtual void prepare(const Trial& trial) = 0;
  // For --cache warm and server.
  virtual void warm(const Trial& /*trial*/) {}
  virtual ServerFiles files_on_server(const Trial& trial) const = 0;
  virtual HostTargets places_to_remount() const { return survey_.targets; }
  Group group_for(const Trial& trial) const;
  // Gives the group its jobs, runs it, and takes note of what that did to the files.
  virtual GroupRecord perform(const Trial& trial, Group& group) = 0;
  virtual FileWork work(const Trial& trial, const GroupRecord& record) const = 0;
  // Makes the figures, and has the judge weigh them.
  virtual Figures figures(const Trial& trial, Judge& judge) = 0;
  // For a sample of a hidden cache, once the trial is prepared.
  virtual TrialData data_of(const Trial& /*trial*/) const { return {}; }
  // What must run once the test's figures are out, such as reading back.
  virtual std::optional<Trial> follow_up(const Trial& /*trial*/) { return std::nullopt; }

  // Otherwise each repeat has a new set.
  virtual bool serves_repeats() const { return false; }
  // Removes the files, or leaves them, as the user asked.
  virtual void release() = 0;

 protected:
  // The two halves of open(): where each live host's files lie, and what follows from the survey.
  virtual HostTargets locate();
  virtual SurveyRules survey_rules() const {
    return {.may_differ = settings().flag("mixed-targets")};
  }
  virtual void adapt() = 0;

  bool is_open() const { return session_ != nullptr; }
  std::vector<size_t> live_hosts() const { return session_->live_hosts(setup_.clients.size()); }
  // How long a test runs where no search says. 0 is one pass.
  virtual Nanos duration_of(const std::string& test) const;
  // Whether tests end by the clock, so that a write may go on for as long as there is room.
  bool is_timed() const;
  // For is_size_open(): no option says how much there is, or that a cache is wanted.
  bool leaves_size_open() const;
  // For facts(): the working set that fills the usable space, where each byte of it takes so much.
  uint64_t most_bytes(Space per_byte) const;
  // For check(), where each worker takes that much in a scratch directory.
  void require_room_per_worker(Space each, const std::string& sized_by) const;
  // For a set of whole files: whether its reads were kept from the client's cache, and else how.
  void describe_caches(FileWork& work, bool is_repeated) const;
  void perform_untimed(const Trial& trial);

  // Shares the trial's load among the jobs' workers, whose operations average `mean_bytes`, and
  // runs the group.
  template <typename Job>
  GroupRecord run_jobs(const Trial& trial, Group& group, std::map<size_t, Job>& jobs,
                       double mean_bytes) {
    uint64_t workers = 0;
    for (const auto& [host, job] : jobs) workers += worker_count(job);
    pb::Pace pace = pace_of(trial, workers, mean_bytes);
    offered_ops_per_s_ = pace.ops_per_s() * static_cast<double>(workers);
    for (auto& [host, job] : jobs) {
      *job.mutable_pace() = pace;
      if (pace.all_workers() > 0) pace.set_first_worker(pace.first_worker() + worker_count(job));
    }
    group.jobs = assignments_of(jobs);
    note_use_of_cache(*this);
    return session_->run(group);
  }
  // What the last of those offered, all workers together.
  double offered_ops_per_s() const { return offered_ops_per_s_; }

 private:
  static uint64_t worker_count(const pb::FileJob& job) { return lockstep::worker_count(job); }
  static uint64_t worker_count(const pb::TreeJob& job) { return job.workers(); }
  static uint64_t worker_count(const pb::MetaJob& job) { return job.workers_size(); }
  pb::Pace pace_of(const Trial& trial, uint64_t workers, double mean_bytes) const;

  std::string family_;
  Setup setup_;
  Session* session_ = nullptr;
  TargetSurvey survey_;
  double offered_ops_per_s_ = 0;
};

}  // namespace lockstep
