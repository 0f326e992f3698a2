#pragma once

#include "agent/targets/s3/s3_client.h"
#include "agent/targets/volume/tree.h"

namespace lockstep {

// The objects whose keys begin with `root`, which is empty or ends in a slash.
std::unique_ptr<Tree> make_s3_tree(std::unique_ptr<S3Client> client, std::string root,
                                   RunContext& context);

}  // namespace lockstep
