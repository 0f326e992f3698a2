#pragma once

#include <map>
#include <vector>

#include "controller/families/disk/pass_setup.h"
#include "controller/session/session.h"
#include "controller/storage/preflight.h"
#include "proto/named_file.pb.h"

namespace lockstep {

// The workers' files, and what each holds from one pass to the next.
class ClaimedSet {
 public:
  ClaimedSet(Session& session, const PassSetup& setup, uint64_t workers);

  // Refuses, before anything is written, files that the run could not use or must not change.
  void check(uint64_t largest_bytes);
  // After check().
  void require_room(const TargetSurvey& targets, uint64_t largest_bytes) const;
  void claim();
  void remove();

  // The worker's entry in a job that is about to run.
  pb::DiskFile enter(size_t worker, const pb::FileJob& job, bool only_read);
  // What each host finds where its first worker's file lies.
  TargetSurvey survey() const;

 private:
  template <typename Query>
  std::map<size_t, Any> ask_hosts(const std::string& purpose, const Query& shared);
  // A user's file is a target in itself, since it may be a link or a device.
  bool is_foreign(size_t worker) const;
  void look(bool write);

  Session& session_;
  const PassSetup& setup_;
  std::vector<FileSpot> places_;
  std::vector<pb::ClaimedFiles::File> states_;
};

}  // namespace lockstep
