#pragma once

#include <memory>
#include <string>

#include "agent/targets/nfs/connection.h"
#include "agent/targets/volume/volume.h"

namespace lockstep {

// READ, WRITE and COMMIT calls on one file, over a connection of its own.
std::unique_ptr<Engine> make_nfs_engine(std::unique_ptr<NfsConnection> connection,
                                        const std::string& path, const FileRequest& request);

}  // namespace lockstep
