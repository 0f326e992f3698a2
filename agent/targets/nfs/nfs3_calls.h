#pragma once

// NFSv3's own calls, on handles. A handle is kept as its bytes, and outlasts the server's restart.
// Whatever returns an int returns -errno on failure.

#include <functional>
#include <span>
#include <string>

#include "agent/targets/nfs/connection.h"
#include "agent/targets/nfs/raw_calls.h"

namespace lockstep::nfs3 {

inline void keep(std::string& bytes, const nfs_fh3& handle) {
  bytes.assign(handle.data.data_val, handle.data.data_len);
}

inline nfs_fh3 as_handle(std::string& bytes) {
  return {{static_cast<u_int>(bytes.size()), bytes.data()}};
}

inline sattr3 with_mode(uint32_t mode) { return {.mode = {.set_it = 1, .set_mode3_u = {mode}}}; }

// `take` sees a successful reply while it is valid.
template <typename Reply, typename Start, typename Arguments>
int ask(NfsConnection& nfs, Start start, Arguments& arguments,
        const std::function<void(const Reply&)>& take = {}) {
  const NfsConnection::Decode decode = [&take](const void* data) {
    const auto& reply = *static_cast<const Reply*>(data);
    if (reply.status != NFS3_OK) return nfsstat3_to_errno(reply.status);
    if (take) take(reply);
    return 0;
  };
  return nfs.across_outages(
      [&] { return nfs.until_served([&] { return nfs.call_raw(start, &arguments, decode); }); });
}

// For a call that makes, renames or removes an entry.
template <typename Reply, typename Start, typename Arguments>
int change(NfsConnection& nfs, Start start, Arguments& arguments,
           const std::function<void(const Reply&)>& take = {}) {
  return nfs.at_most_once([&] { return ask<Reply>(nfs, start, arguments, take); });
}

// Throws if there is no such path.
std::string handle_of(NfsConnection& nfs, const std::string& path);
// `file` becomes the new file's handle, or empty if the server gives none.
int create_file(NfsConnection& nfs, diropargs3 where, std::string& file);
int set_attributes(NfsConnection& nfs, std::string& file, const sattr3& attributes);
// Each is one call, and returns the bytes that it moved.
int read_part(NfsConnection& nfs, std::string& file, uint64_t offset, std::span<std::byte> data);
int write_part(NfsConnection& nfs, std::string& file, uint64_t offset,
               std::span<const std::byte> data, stable_how stability = FILE_SYNC);

}  // namespace lockstep::nfs3
