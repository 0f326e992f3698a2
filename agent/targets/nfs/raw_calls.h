#pragma once

#include <nfsc/libnfs.h>
// These need libnfs.h first, and in this order.
#include <nfsc/libnfs-raw.h>
// The protocol's own types.
#include <nfsc/libnfs-raw-nfs.h>
#include <nfsc/libnfs-raw-nfs4.h>

// A function that queues one of libnfs's raw calls, such as nfs3_commit, and says whether it could.
#ifdef LIBNFS_API_V2
#define LOCKSTEP_RPC(call) [](auto... passed) { return rpc_##call##_task(passed...) != nullptr; }
#else
#define LOCKSTEP_RPC(call) [](auto... passed) { return rpc_##call##_async(passed...) == 0; }
#endif

namespace lockstep {

// libnfs hides this type, and its examples read it as the protocol's.
inline nfs_fh3 raw_handle_of(nfsfh* file) {
  return *reinterpret_cast<const nfs_fh3*>(nfs_get_fh(file));
}

}  // namespace lockstep
