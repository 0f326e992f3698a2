#pragma once

#include "agent/targets/nfs/connection.h"
#include "agent/targets/volume/volume.h"

namespace lockstep {

// An nfs:// target: the agent is the NFS client, with no mount and no cache. Its scratch
// directories follow the rules in agent/targets/mounted/scratch.h.
class NfsVolume final : public Volume {
 public:
  NfsVolume(const std::string& target, RunContext& context);

  pb::TargetFacts inspect() override;
  void make_scratch(const std::string& name, bool keep) override;
  void remove_scratch(const std::string& name) override;
  void leave_scratch(const std::string& name) override;
  pb::Cleaned clean(const std::string& only) override;
  std::unique_ptr<Engine> open(const FileRequest& request) override;
  std::unique_ptr<Metadata> open_metadata(const std::string& scratch,
                                          const std::string& directory) override;
  std::vector<pb::Counter> read_counters() override;

  std::unique_ptr<NfsConnection> connect() const;

 private:
  void hold(const std::string& name);
  // Returns whether it has gone, which it has not if a user's files are in it.
  bool remove_directory(NfsConnection& nfs, const std::string& name);
  // Returns whether it holds nothing of a user's.
  bool remove_own_entries(NfsConnection& nfs, const std::string& directory);

  RunContext& context_;
  const std::string target_;
  NfsUrl url_;
  NfsTraffic& traffic_;
};

// Whether the export has this directory, and Lockstep made it.
bool has_nfs_scratch(NfsConnection& nfs, const std::string& name);

}  // namespace lockstep
