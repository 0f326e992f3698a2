#pragma once

#include <deque>
#include <memory>

#include "agent/core/run_context.h"
#include "agent/targets/volume/tree.h"
#include "agent/workloads/files/file_list.h"
#include "proto/tree.pb.h"

namespace lockstep {

// One host's part of the regular files in a user's tree.
class ExistingFiles final : public FileList {
 public:
  ExistingFiles(Tree& tree, const pb::ScanTree& query, RunContext& context);

  uint64_t count() const override { return files_.size(); }
  void locate(uint64_t number, TreeFile& file) const override;
  // Those that this host is to list.
  const std::vector<std::string>& own_directories() const { return own_directories_; }
  const pb::TreeSkips& skips() const { return skips_; }

 private:
  struct Name {
    uint32_t directory;
    uint32_t length;
    uint64_t at;
  };

  void scan(uint32_t directory, Tree& tree, const pb::ScanTree& query, RunContext& context);

  // Deques, which never hold two copies while they grow. The first directory is the top.
  std::deque<std::string> directories_ = {"."};
  std::vector<std::string> own_directories_;
  std::deque<char> letters_;
  std::deque<Name> files_;
  pb::TreeSkips skips_;
};

// The run's last scan, if it was of the same part, or else a new one.
std::shared_ptr<const ExistingFiles> existing_files(const pb::ScanTree& query, RunContext& context);

// Counts a file or directory that failed to open with this errno. False if that is a fault of the
// storage, and no reason to skip it.
bool count_skip(int error_number, pb::TreeSkips& skips);

}  // namespace lockstep
