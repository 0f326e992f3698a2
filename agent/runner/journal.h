#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "agent/core/permissions.h"
#include "common/descriptor.h"
#include "proto/control.pb.h"

namespace lockstep {

// A runner's duties, on disk, for the agent that starts after a power cut or a kill of every
// process. The file lasts from the first duty to the end of the run, locked by its runner.
// A run goes on without it where it cannot be written.
class Journal {
 public:
  // With an empty path, nothing is kept.
  explicit Journal(std::string path) : path_(std::move(path)) {}

  void record(const pb::Duty& duty);
  void remove();

 private:
  std::mutex mutex_;
  std::string path_;
  Descriptor file_;
};

struct AbandonedJournal {
  std::string path;
  std::vector<pb::Duty> duties;
};

// Where an agent's runners keep their journals. Agents see each other's only if they have the
// same user and the same permissions.
class JournalShelf {
 public:
  // With an empty directory, nothing is kept.
  JournalShelf(std::string directory, const Permissions& permissions);

  std::string new_path() const;
  std::vector<AbandonedJournal> abandoned() const;

 private:
  std::string directory_;
  std::string prefix_;
};

}  // namespace lockstep
