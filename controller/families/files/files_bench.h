#pragma once

#include "controller/families/files/files_figures.h"
#include "controller/families/files/stockroom.h"
#include "controller/storage/latency_search.h"

namespace lockstep {

// Runs tests on many files in any order, and has whatever a test needs made off the clock.
class FilesBench {
 public:
  FilesBench(Session& session, FilesSetup setup);

  // `read_next` spares a write with --verify its own reading back.
  std::vector<pb::Measurement> run(pb::TreeJob::Operation test, bool read_next);
  void release() { stockroom_.release(); }

 private:
  using Operation = pb::TreeJob::Operation;

  std::vector<pb::Measurement> run_load(Operation test, const LoadTrial& load);
  // See training.cc.
  pb::Measurement train();
  pb::Measurement train_with(uint64_t accelerators, const LoadTrial& load);
  uint64_t most_accelerators();

  // Makes the files if there are none, and leaves the caches as --cache says.
  void make_ready_for(Operation test, bool timed_write);
  void run_untimed(Operation test, const std::string& purpose);
  void evict_on_the_server();
  TreePhase plan_phase(Operation test, const LoadTrial& load) const;
  pb::TreeJob common_job(Operation test, Nanos duration) const;
  // By host, whose files it uses.
  std::map<size_t, size_t> owners_for(Operation test) const;
  void set_pace(TreePhase& phase, double searched_ops_per_s) const;
  void perform(TreePhase& phase);
  void catch_up(TreePhase& phase);
  std::vector<pb::Measurement> figures_of(TreePhase phase);
  SecondLook look_again_at(const pb::Measurement& figure);

  Session& session_;
  FilesSetup setup_;
  Stockroom stockroom_;
};

}  // namespace lockstep
