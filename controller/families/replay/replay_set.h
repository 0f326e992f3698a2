#pragma once

#include "controller/storage/file_set.h"
#include "controller/storage/scratch.h"
#include "controller/trace/script.h"

namespace lockstep {

// The files of a recorded job, once for each worker.
class ReplaySet final : public FileSet {
 public:
  ReplaySet(Setup own, std::shared_ptr<const Script> script);

  std::vector<std::string> tests() const override { return {"time"}; }
  PlannedTest planned(const std::string& /*test*/) const override {
    return {"replay.time", Unit::kNanoseconds, false};
  }
  Params params() const override;
  SetFacts facts() const override;
  void check() override;
  void prepare(const Trial& trial) override;
  void warm(const Trial& trial) override;
  ServerFiles files_on_server(const Trial& /*trial*/) const override {
    return {.scratches = scratch_->names()};
  }
  GroupRecord perform(const Trial& trial, Group& group) override;
  FileWork work(const Trial& trial, const GroupRecord& record) const override;
  Figures figures(const Trial& trial, Judge& judge) override;
  TrialData data_of(const Trial& trial) const override;
  void release() override;

 private:
  void adapt() override;
  void send_script() const;
  GroupRecord run_stage(pb::ReplayJob::Stage stage, Group& group);
  void run_untimed(pb::ReplayJob::Stage stage, const Trial& trial);

  std::shared_ptr<const Script> script_;
  std::optional<Scratch> scratch_;
  bool is_used_ = false;
};

}  // namespace lockstep
