#pragma once

#include <vector>

#include "controller/storage/file_set.h"
#include "controller/storage/preflight.h"

namespace lockstep {

// Runs disk tests on one set of files, with the untimed work that each needs around it.
class DiskBench {
 public:
  DiskBench(Session& session, DiskSetup setup, TargetSurvey targets);
  DiskBench(const DiskBench&) = delete;
  DiskBench& operator=(const DiskBench&) = delete;

  // Gives the figures of file_figures().
  // `files_needed_later` has the files completed if the stonewall cuts their writing short.
  std::vector<pb::Measurement> run(const DiskTest& test, bool files_needed_later);
  // The same for only the first `size` bytes of each worker, shown to the user as `purpose`.
  pb::Measurement probe(const DiskTest& test, uint64_t size, const std::string& purpose,
                        Nanos duration = {});
  void release() { files_.release(); }

 private:
  pb::FileJob job_for(const DiskTest& test) const;
  Group phase_for(const DiskTest& test) const;
  void make_ready_for(const DiskTest& test);
  void lay_out();
  void warm_the_server();
  void evict_on_the_server(const DiskTest& test);
  GroupRecord perform(Group& phase, const DiskTest& test, const pb::FileJob& job);
  std::vector<pb::Measurement> run_timed(const DiskTest& test, Group phase, const pb::FileJob& job);
  std::vector<pb::Measurement> search(const DiskTest& test, pb::FileJob job);
  // See wear_out.cc.
  std::vector<pb::Measurement> wear_out(const DiskTest& test);
  void keep_interleaved(pb::FileJob& job) const;

  Session& session_;
  // --wear-out lowers its size to what was written.
  DiskSetup setup_;
  const uint64_t most_bytes_ = setup_.size();
  const TargetSurvey targets_;
  FileSet files_;
};

}  // namespace lockstep
