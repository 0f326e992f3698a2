#pragma once

#include "agent/probes/backing.h"
#include "agent/targets/volume/volume.h"
#include "common/descriptor.h"

namespace lockstep {

// A target that the kernel has mounted: a directory, or a user's file or block device to read.
class MountedVolume final : public Volume {
 public:
  MountedVolume(std::string target, RunContext& context);

  pb::TargetFacts inspect() override;
  void make_scratch(const std::string& name, bool keep) override;
  void remove_scratch(const std::string& name) override;
  void leave_scratch(const std::string& name) override;
  pb::Cleaned clean(const std::string& only) override;
  void sweep() override;
  std::unique_ptr<Engine> open(const FileRequest& request) override;
  std::unique_ptr<Metadata> open_metadata(const std::string& scratch,
                                          const std::string& directory) override;
  std::vector<pb::Counter> read_counters() override;
  dev_t device() const override { return device_; }

 private:
  std::vector<std::string> scratch_names() const;
  Descriptor open_users_file() const;
  Descriptor open_descriptor(const FileRequest& request) const;

  std::string target_;
  RunContext& context_;
  Descriptor place_;
  Mount mount_;
  Backing backing_;
  // The block device beneath, where there is one.
  dev_t device_ = 0;
};

}  // namespace lockstep
