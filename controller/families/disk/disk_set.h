#pragma once

#include "common/engines.h"
#include "controller/families/disk/block_set.h"
#include "controller/storage/readers.h"
#include "controller/storage/scratch.h"
#include "proto/kept.pb.h"

namespace lockstep {

// The files of disk tests: one or several for each worker in a scratch directory, or the parts of a
// user's own file or device. Its rules for kept files, a user's file and objects are in
// kept_files.cc, users_file.cc and disk_objects.cc.
class DiskSet final : public BlockSet {
 public:
  explicit DiskSet(Setup own);

  PlannedTest planned(const std::string& test) const override;
  Params params() const override;
  SetFacts facts() const override;
  ObjectBill bill(const std::string& test) const override;
  bool is_size_open() const override;
  void check() override;
  void prepare(const Trial& trial) override;
  void warm(const Trial& trial) override;
  ServerFiles files_on_server(const Trial& trial) const override;
  TrialData data_of(const Trial& trial) const override;
  GroupRecord perform(const Trial& trial, Group& group) override;
  Figures figures(const Trial& trial, Judge& judge) override;
  bool serves_repeats() const override { return true; }
  void release() override { scratch_->release(); }

 private:
  enum class Content : uint8_t {
    // Missing, or half written.
    kIncomplete,
    // Every block is written, but not all in one generation, so reads cannot be verified.
    kPatchy,
    kWhole,
  };

  void adapt() override;
  void fit_to_foreign_file();
  void fit_to_objects();
  // Of the objects that this set writes.
  uint64_t part_bytes() const;
  void check_overwritten() const;
  bool is_foreign() const { return survey().foreign_bytes.has_value(); }
  bool uses_files() const { return engine_abilities(job_.engine().name()).moves_data; }
  // The bytes that a worker's files take, for each of its own.
  double copies() const { return !uses_files() ? 0 : settings().meets("tests=copy") ? 2 : 1; }

  // Gives the files new names and ids.
  void name_files();
  void begin_anew();
  pb::FileJob job_for(const Trial& trial) const;
  // Over all of the files, as fast as can be, whatever the tests' other settings.
  void pass_over(const Trial& trial, pb::FileJob::Access access, const std::string& purpose);
  GroupRecord run_on_files(const Trial& trial, Group& group, const pb::FileJob& job);
  void note_change(Content content, const GroupRecord& record);
  GroupRecord wear_out(const Trial& trial, Group& group, pb::FileJob job);

  std::map<size_t, pb::KeptFile> read_labels() const;
  // How much of each worker's size is already kept whole: the least of them.
  uint64_t kept_bytes() const;
  void load_kept();
  void save_kept() const;

  pb::FileJob job_;
  // --wear-out lowers the size to what was written.
  uint64_t most_worker_bytes_ = 0;
  std::optional<Scratch> scratch_;
  // Parallel lists, worker after worker: the files, their hosts, and whose the last job took.
  std::vector<pb::DiskFile> files_;
  std::vector<Share> owners_;
  std::vector<size_t> taken_;
  Content content_ = Content::kIncomplete;
  bool begun_ = false;
  bool written_ = false;
};

}  // namespace lockstep
