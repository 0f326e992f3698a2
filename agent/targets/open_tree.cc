#include "agent/targets/open_tree.h"

#include "agent/targets/mounted/mounted_tree.h"
#include "agent/targets/nfs/nfs_tree.h"
#include "agent/targets/nfs/nfs_volume.h"

namespace lockstep {

std::unique_ptr<Tree> open_tree(const std::string& target, const std::string& scratch,
                                RunContext& context, bool direct) {
  if (!is_nfs_url(target)) return open_mounted_tree(target, scratch, direct, context);
  auto nfs = NfsVolume(target, context).connect();
  const std::string root = scratch.empty() ? "" : "/" + scratch;
  if (!scratch.empty() && !has_nfs_scratch(*nfs, scratch)) {
    throw bad_input(nfs->name_of(root) +
                    " is gone, or is not a directory that Lockstep made; use another name");
  }
  const auto make = nfs->url().version == 3 ? make_nfs3_tree : make_nfs4_tree;
  return make(std::move(nfs), root);
}

}  // namespace lockstep
