#pragma once

#include "common/engines.h"
#include "controller/families/disk/block_set.h"
#include "controller/storage/named_files.h"

namespace lockstep {

// The files that --file names on each host, and each worker's part of them.
class NamedSet final : public BlockSet {
 public:
  explicit NamedSet(Setup own);

  Params params() const override;
  SetFacts facts() const override;
  std::string lasting_files() const override;
  void check() override;
  void prepare(const Trial& trial) override;
  void warm(const Trial& trial) override;
  ServerFiles files_on_server(const Trial& trial) const override;
  TrialData data_of(const Trial& trial) const override;
  GroupRecord perform(const Trial& trial, Group& group) override;
  FileWork work(const Trial& trial, const GroupRecord& record) const override;
  std::optional<Trial> follow_up(const Trial& trial) override;
  void release() override;

 private:
  // One worker's part of a file.
  struct Use {
    NamedFiles::File* file = nullptr;
    uint64_t offset = 0;
    // 0 where there is no such part, for the reason given.
    uint64_t bytes = 0;
    std::string why_none;
  };

  HostTargets locate() override;
  void adapt() override {}
  bool uses_files() const { return engine_abilities(common_.engine().name()).moves_data; }
  // Makes the trial's job, and looks at the files. Throws for one that it would write and may not.
  void look_for(const Trial& trial);
  void measure_out(Use& use, uint64_t worker) const;
  bool fills_files() const;
  bool is_to_fill(const NamedFiles::File& file) const {
    return fills_files() && file.lacking() > 0 && !file.is_users();
  }
  void refuse_unusable() const;
  // Over whole files, 64 at a time.
  void pass_over(const Trial& trial, const std::vector<size_t>& hosts, pb::FileJob::Access access);
  pb::DiskFile disk_file(const NamedFiles::File& named) const;
  double working_set() const;

  pb::FileJob common_;
  // Of the test at hand.
  pb::FileJob job_;
  std::optional<NamedFiles> files_;
  // By host, worker after worker.
  std::map<size_t, std::vector<Use>> uses_;
  // For --verify: what reads the last writes back, and whether its turn has come.
  FileJobs read_back_;
  bool is_reading_back_ = false;
  uint64_t loads_ = 0;
};

}  // namespace lockstep
