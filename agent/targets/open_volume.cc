#include "agent/targets/open_volume.h"

#include "agent/targets/mounted/mounted_volume.h"
#include "agent/targets/nfs/nfs_volume.h"

namespace lockstep {

std::unique_ptr<Volume> open_volume(const std::string& target, RunContext& context) {
  if (is_nfs_url(target)) return std::make_unique<NfsVolume>(target, context);
  return std::make_unique<MountedVolume>(target, context);
}

}  // namespace lockstep
