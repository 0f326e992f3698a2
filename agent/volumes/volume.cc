#include "agent/volumes/volume.h"

#include <filesystem>

#include "agent/nfs/nfs_volume.h"
#include "agent/volumes/mounted_volume.h"

namespace lockstep {

std::unique_ptr<Volume> open_volume(const std::string& target, RunContext& context) {
  if (is_nfs_url(target)) return std::make_unique<NfsVolume>(target, context);
  return std::make_unique<MountedVolume>(target, context);
}

std::string path_of(const pb::DiskFile& file) {
  if (file.name().empty()) return file.target();
  return std::filesystem::path(file.target()) / file.scratch() / file.name();
}

}  // namespace lockstep
