#pragma once

#include "controller/storage/file_set.h"
#include "controller/storage/readers.h"
#include "controller/storage/scratch.h"

namespace lockstep {

// Many whole files: a tree of Lockstep's own for each host, or the user's tree dealt out among
// them. tree_set.cc plans and runs its tests, tree_stock.cc knows which files there are, and
// tree_figures.cc makes the figures.
class TreeSet final : public FileSet {
 public:
  explicit TreeSet(Setup own);

  std::vector<std::string> tests() const override;
  PlannedTest planned(const std::string& test) const override;
  Params params() const override;
  SetFacts facts() const override;
  ObjectBill bill(const std::string& test) const override;
  bool is_size_open() const override;
  void check() override;
  void prepare(const Trial& trial) override;
  void warm(const Trial& trial) override;
  ServerFiles files_on_server(const Trial& trial) const override;
  GroupRecord perform(const Trial& trial, Group& group) override;
  FileWork work(const Trial& trial, const GroupRecord& record) const override;
  Figures figures(const Trial& trial, Judge& judge) override;
  TrialData data_of(const Trial& trial) const override;
  std::optional<Trial> follow_up(const Trial& trial) override;
  void release() override { scratch_->release(!stocks_.empty()); }

 private:
  using Operation = pb::TreeJob::Operation;
  using TreeJobs = std::map<size_t, pb::TreeJob>;

  SurveyRules survey_rules() const override {
    return {settings().flag("mixed-targets"), !is_existing()};
  }
  void check_for_objects() const;
  void adapt() override;
  Nanos duration_of(const std::string& test) const override;
  bool is_existing() const { return settings().flag("existing"); }
  bool has_test(const std::string& name) const { return std::ranges::count(tests(), name) > 0; }
  // Its writes end by the clock.
  bool writes_for_a_time() const { return has_test("write") && is_timed(); }
  // 0 where the most is still to be found.
  uint64_t accelerators(uint64_t searched = 0) const;
  Operation operation_of(const Trial& trial) const;
  pb::TreeJob common_job(const Trial& trial, Nanos duration) const;
  TreeJobs jobs_for(const Trial& trial, Nanos duration);
  void share_out_accelerators(uint64_t count);
  GroupRecord run_tree_jobs(const Trial& trial, Group& group);

  Space space_per_file() const;
  void fit_the_files();
  void scan_the_tree();
  std::map<size_t, pb::TreeStock> ask_labels(pb::TreeLabel::Action action) const;
  void adopt_kept();
  // Gives up the files that are there, and describes new ones for a write to make.
  void begin_anew(uint64_t files_per_worker);
  // For a write to go on from what each worker has. False if each has that many.
  bool raise_to(uint64_t files_per_worker);
  void note_written(const GroupRecord& record);
  // How many files that host has, or its job works on.
  uint64_t files_of(size_t owner) const;
  uint64_t files_in(const pb::TreeJob& job, size_t host) const;

  void describe_tree(pb::Measurement& figure, const Judge& judge) const;
  void describe_training(pb::Measurement& figure, const Judge& judge, uint64_t count) const;
  Figures mix_figures(const Judge& judge) const;

  std::vector<pb::WeightedSize> sizes_;
  // Of a file; of a user's, from a sample.
  double mean_bytes_ = 0;
  // For each worker: what an untimed write makes, where a timed one stops at the latest, and what
  // --keep had before the run.
  uint64_t files_ = 0;
  uint64_t most_files_ = 0;
  uint64_t kept_files_ = 0;
  bool has_adopted_ = false;
  bool begun_ = false;
  std::optional<Scratch> scratch_;
  // By host: Lockstep's own files or, for those that have a part of the user's, that part.
  std::map<size_t, pb::TreeStock> stocks_;
  std::map<size_t, std::pair<pb::ScanTree, uint64_t>> parts_;
  pb::TreeSkips skips_;
  // Of the last phase: its jobs, the hosts with files, and whose each of them took.
  TreeJobs jobs_;
  std::vector<Share> owners_;
  std::vector<size_t> taken_;
};

}  // namespace lockstep
