#include "common/transport.h"

#include <cstdlib>

namespace lockstep {

void silence_grpc_log() { ::setenv("GRPC_VERBOSITY", "NONE", /*replace=*/0); }

}  // namespace lockstep
