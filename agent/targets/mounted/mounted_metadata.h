#pragma once

#include <memory>
#include <string>

#include "agent/targets/mounted/scratch.h"
#include "agent/targets/volume/metadata.h"

namespace lockstep {

// System calls in `directory` of the scratch directory. It is made if it is not there.
std::unique_ptr<Metadata> open_mounted_metadata(const Scratch& scratch,
                                                const std::string& directory);

}  // namespace lockstep
