#include "agent/targets/nfs/commit.h"

#include <array>
#include <cstring>

#include "agent/targets/nfs/raw_calls.h"

namespace lockstep {
namespace {

int commit_version_3(NfsConnection& nfs, nfs_fh3 file, uint32_t length, uint64_t& verifier) {
  COMMIT3args arguments{.file = file, .offset = 0, .count = length};
  return nfs.call_raw(LOCKSTEP_RPC(nfs3_commit), &arguments, [&](const void* data) {
    const auto& reply = *static_cast<const COMMIT3res*>(data);
    if (reply.status != NFS3_OK) return nfsstat3_to_errno(reply.status);
    std::memcpy(&verifier, reply.COMMIT3res_u.resok.verf, sizeof verifier);
    return 0;
  });
}

int commit_version_4(NfsConnection& nfs, nfs_fh3 file, uint32_t length, uint64_t& verifier) {
  std::array<nfs_argop4, 2> steps{{{.argop = OP_PUTFH}, {.argop = OP_COMMIT}}};
  steps[0].nfs_argop4_u.opputfh.object = {file.data.data_len, file.data.data_val};
  steps[1].nfs_argop4_u.opcommit = {.offset = 0, .count = length};
  COMPOUND4args arguments{.argarray = {steps.size(), steps.data()}};
  return nfs.call_raw(LOCKSTEP_RPC(nfs4_compound), &arguments, [&](const void* data) {
    const auto& reply = *static_cast<const COMPOUND4res*>(data);
    if (reply.status == NFS4ERR_DELAY || reply.status == NFS4ERR_GRACE) return -EAGAIN;
    // The numbers that the two versions share mean the same.
    if (reply.status != NFS4_OK) return nfsstat3_to_errno(reply.status);
    if (reply.resarray.resarray_len != steps.size()) return -EPROTO;
    std::memcpy(&verifier,
                reply.resarray.resarray_val[1].nfs_resop4_u.opcommit.COMMIT4res_u.resok4.writeverf,
                sizeof verifier);
    return 0;
  });
}

}  // namespace

uint64_t commit_nfs_file(NfsConnection& nfs, nfsfh* file, uint32_t length,
                         const std::string& path) {
  uint64_t verifier = 0;
  const auto commit = nfs.url().option("version") == 3 ? commit_version_3 : commit_version_4;
  nfs.check(nfs.until_served([&] { return commit(nfs, raw_handle_of(file), length, verifier); }),
            "commit", path);
  return verifier;
}

}  // namespace lockstep
