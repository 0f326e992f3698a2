#pragma once

#include <cstdint>
#include <string>

#include "agent/targets/nfs/connection.h"

namespace lockstep {

// Commits the file's first `length` bytes, or with 0 all of it, and returns the server's write
// verifier. That changes whenever the server may have lost writes, and libnfs's own calls hide it.
uint64_t commit_nfs_file(NfsConnection& nfs, nfsfh* file, uint32_t length, const std::string& path);

}  // namespace lockstep
