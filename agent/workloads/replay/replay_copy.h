#pragma once

#include <thread>

#include "agent/core/workload.h"
#include "agent/targets/volume/volume.h"
#include "agent/workloads/replay/kept_script.h"
#include "agent/workloads/replay/open_files.h"

namespace lockstep {

// One copy of a recorded job. The worker's own thread runs the first strand, and each other strand
// has a thread of its own.
class ReplayCopy final : public Task {
 public:
  // `detail` is filled in when the copy ends.
  ReplayCopy(const pb::ReplayJob& job, const KeptScript& script, Volume& volume, Worker& worker,
             pb::ReplayDetail& detail);
  ReplayCopy(const ReplayCopy&) = delete;
  ReplayCopy& operator=(const ReplayCopy&) = delete;
  ~ReplayCopy() override;

  // Before run(), and off the clock.
  void start_threads();
  void run() override;

 private:
  class Strand;

  // It is thrown through a strand that is to end early.
  struct Stopped : std::exception {};

  void run_strand(Strand& strand);
  void stop();
  void count(CallKind kind, Instant began, Instant ended, uint64_t bytes);

  const pb::ReplayJob& job_;
  const KeptScript& script_;
  Worker& worker_;
  pb::ReplayDetail& detail_;
  std::array<Meter*, kCallRows.size()> meters_{};
  std::vector<std::unique_ptr<ProgramFile>> files_;
  // Of each open file, for messages.
  std::vector<uint64_t> file_paths_;
  // Used only where the target does not keep removed files.
  OpenFiles open_files_;
  std::atomic<uint64_t> directory_changes_ = 0;
  std::vector<std::unique_ptr<Strand>> strands_;

  // Strands take turns at the meters, and sleep and wait under this.
  std::mutex mutex_;
  std::condition_variable stopping_;
  std::atomic<bool> is_stopped_ = false;
  std::atomic<bool> has_begun_ = false;
  Instant counted_at_;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace lockstep
