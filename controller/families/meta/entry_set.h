#pragma once

#include "common/meta_operations.h"
#include "controller/storage/file_set.h"
#include "controller/storage/readers.h"
#include "controller/storage/scratch.h"

namespace lockstep {

// In the order of MetaJob::Operation, in which each test leaves what the next needs.
const std::vector<std::string>& meta_test_names();

// The small files and the directories of metadata tests. It knows what the workers' directories
// hold, so that the tests can run in any order.
class EntrySet final : public FileSet {
 public:
  explicit EntrySet(Setup own);

  PlannedTest planned(const std::string& test) const override {
    return {"meta." + test, Unit::kOpsPerSecond};
  }
  Params params() const override;
  SetFacts facts() const override;
  void check() override;
  void prepare(const Trial& trial) override;
  void warm(const Trial& trial) override;
  ServerFiles files_on_server(const Trial& trial) const override;
  GroupRecord perform(const Trial& trial, Group& group) override;
  FileWork work(const Trial& trial, const GroupRecord& record) const override;
  Figures figures(const Trial& trial, Judge& judge) override;
  TrialData data_of(const Trial& trial) const override;
  void release() override { scratch_->release(); }

 private:
  using Operation = pb::MetaJob::Operation;

  // The workers' files, or their subdirectories.
  struct Stock {
    // By host, how many each worker has. Empty while there are none.
    std::map<size_t, pb::MetaDetail> counts;
    bool renamed = false;
    bool opened = false;
  };

  void adapt() override;
  Stock& stock_for(Operation operation) {
    return acts_on_directories(operation) ? directories_ : files_;
  }
  std::string directory_of(Operation operation, int thread) const;
  void start_afresh();
  void evict(Operation operation);
  std::map<size_t, pb::MetaJob> jobs_for(Operation operation, Nanos duration);

  // For each worker, and in each file.
  uint64_t entries_;
  uint64_t content_bytes_;
  std::optional<Scratch> scratch_;
  Stock files_;
  Stock directories_;
  // Of the last phase: the hosts, and whose files each of them took.
  std::vector<Share> owners_;
  std::vector<size_t> taken_;
};

}  // namespace lockstep
