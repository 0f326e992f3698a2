#pragma once

#include <memory>
#include <string>
#include <vector>

#include "agent/targets/nfs/connection.h"
#include "agent/targets/volume/metadata.h"

namespace lockstep {

// Metadata operations in a directory that exists, over a connection of their own.
std::unique_ptr<Metadata> make_nfs3_metadata(std::unique_ptr<NfsConnection> connection,
                                             const std::string& directory);
std::unique_ptr<Metadata> make_nfs4_metadata(std::unique_ptr<NfsConnection> connection,
                                             const std::string& directory);

struct NfsEntry {
  std::string name;
  // As in stat, the file's type included.
  uint32_t mode = 0;
};

// Every entry but "." and "..".
std::vector<NfsEntry> list_nfs_directory(NfsConnection& connection, const std::string& directory);

}  // namespace lockstep
