#pragma once

#include "agent/targets/s3/s3_client.h"
#include "agent/targets/volume/volume.h"

namespace lockstep {

// Writes an object in parts and reads it by range, with one client for each operation in flight.
//
// An object cannot grow, so what is written after a flush is an object of its own, named
// KEY..OFFSET. Reading joins them.
std::unique_ptr<Engine> make_s3_engine(std::vector<std::unique_ptr<S3Client>> clients,
                                       std::string key, const FileRequest& request,
                                       RunContext& context);

}  // namespace lockstep
