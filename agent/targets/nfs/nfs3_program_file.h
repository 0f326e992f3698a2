#pragma once

#include "agent/targets/nfs/nfs_tree.h"

namespace lockstep {

// From the file's handle. It is used through trees of NFSv3. Only a flush or a close commits
// writes, unless the flags ask for each to be stable.
std::unique_ptr<ProgramFile> hold_nfs3_file(std::string handle, std::string path, uint64_t flags);

}  // namespace lockstep
