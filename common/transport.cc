#include "common/transport.h"

#include <absl/synchronization/mutex.h>

#include <cstdlib>

namespace lockstep {

void configure_grpc() {
  // gRPC logs every refused handshake, and we report those in our own words. GRPC_VERBOSITY in the
  // environment brings its log back.
  ::setenv("GRPC_VERBOSITY", "NONE", /*replace=*/0);
  // The system's resolver knows NIS, LDAP and mDNS names, which gRPC's own does not.
  ::setenv("GRPC_DNS_RESOLVER", "native", /*replace=*/0);
  // Debian's Abseil otherwise walks a graph of all locks each time that one is taken.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace lockstep
