#pragma once

#include <map>
#include <set>
#include <string>

#include "controller/families/files/files_setup.h"

namespace lockstep {

// Knows which of Lockstep's files each host has, and looks after their directories and labels.
class Stockroom {
 public:
  // Makes the directories. With --keep, it takes over the files that are there.
  Stockroom(Session& session, FilesSetup& setup);

  bool is_empty() const { return stocks_.empty(); }
  const std::map<size_t, pb::TreeStock>& stocks() const { return stocks_; }
  std::string scratch_of(size_t host) const;
  std::set<std::string> scratches() const;

  // Gives up the files that are there, and describes new ones for a write to make.
  void begin_anew(uint64_t files_per_worker);
  // For a write to go on from what each worker has.
  void raise_to(uint64_t files_per_worker);
  // Takes in what a write reached.
  void note_written(const GroupRecord& record);
  void note_rewritten();
  // A label stands only beside whole files.
  void remove_labels();
  void write_labels();
  void forget() { stocks_.clear(); }
  // Removes the files, unless they are to be kept.
  void release();

 private:
  void make_directories();
  void adopt_kept();

  Session& session_;
  FilesSetup& setup_;
  const bool kept_;
  const bool shared_;
  std::string token_;
  bool used_ = false;
  // By host.
  std::map<size_t, pb::TreeStock> stocks_;
};

uint64_t files_in(const pb::TreeStock& stock);
// The files that a host works on, whoever's they are.
uint64_t files_of(const pb::TreeJob& job, const FilesSetup& setup, size_t host);
// What --keep finds for the worker that has the fewest; 0 without it.
uint64_t kept_files_per_worker(Session& session, const FilesSetup& setup);

}  // namespace lockstep
