#pragma once

#include "controller/families/disk/disk_job.h"
#include "controller/storage/file_set.h"

namespace lockstep {

// By host.
using FileJobs = std::map<size_t, pb::FileJob>;

// What the sets whose jobs are FileJobs share: how those are judged, whatever the files' names.
class BlockSet : public FileSet {
 public:
  using FileSet::FileSet;

  FileWork work(const Trial& trial, const GroupRecord& record) const override;
  // A mixed job gives the cases "read", "write" and "total", and any other a single figure. Flushes
  // with a lane follow, as the case "flush".
  Figures figures(const Trial& trial, Judge& judge) override;

 protected:
  // Runs them, and has the calls above refer to them.
  GroupRecord run_file_jobs(const Trial& trial, Group& group, FileJobs jobs);
  // Those that follow from the job that the set's tests share.
  SetFacts facts_of(const pb::FileJob& job) const;
  void require_memory_for(const pb::FileJob& job) const;

  FileJobs last_jobs;
};

// Whether bytes that were counted at the stonewall may still have been only in memory.
bool has_buffered_writes(const pb::FileJob& job);
// A search that asks for one pass, or for all that the storage gives, gets no pauses and no limits.
void leave_out_pauses(pb::FileJob& job, const Trial& trial);

}  // namespace lockstep
