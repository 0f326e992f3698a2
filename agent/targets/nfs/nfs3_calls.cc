#include "agent/targets/nfs/nfs3_calls.h"

#include <fcntl.h>

#include <algorithm>

namespace lockstep::nfs3 {

std::string handle_of(NfsConnection& nfs, const std::string& path) {
  std::string handle;
  nfs.across_outages([&] {
    nfsfh* opened = nfs.open(path, O_RDONLY | O_NOFOLLOW);
    keep(handle, raw_handle_of(opened));
    nfs.call(nfs_close_async, opened);
  });
  return handle;
}

int create_file(NfsConnection& nfs, diropargs3 where, std::string& file) {
  CREATE3args arguments{.where = where, .how = {.mode = GUARDED}};
  arguments.how.createhow3_u.g_obj_attributes = with_mode(0644);
  file.clear();
  return change<CREATE3res>(nfs, LOCKSTEP_RPC(nfs3_create), arguments, [&](const auto& reply) {
    const post_op_fh3& made = reply.CREATE3res_u.resok.obj;
    if (made.handle_follows != 0) keep(file, made.post_op_fh3_u.handle);
  });
}

int set_attributes(NfsConnection& nfs, std::string& file, const sattr3& attributes) {
  SETATTR3args arguments{.object = as_handle(file), .new_attributes = attributes};
  return ask<SETATTR3res>(nfs, LOCKSTEP_RPC(nfs3_setattr), arguments);
}

int read_part(NfsConnection& nfs, std::string& file, uint64_t offset, std::span<std::byte> data) {
  const auto length = static_cast<u_int>(std::min(data.size(), nfs.read_limit()));
  READ3args arguments{as_handle(file), offset, length};
#ifdef LIBNFS_API_V2
  const auto start = [&](rpc_context* rpc, rpc_cb callback, READ3args* what, void* self) {
    return rpc_nfs3_read_task(rpc, callback, data.data(), length, what, self) != nullptr;
  };
#else
  const auto start = LOCKSTEP_RPC(nfs3_read);
#endif
  size_t count = 0;
  const int status = ask<READ3res>(nfs, start, arguments, [&](const auto& reply) {
    count = std::min(reply.READ3res_u.resok.count, length);
    keep_read_data(data.data(), reply.READ3res_u.resok.data.data_val, count);
  });
  if (status < 0) return status;
  nfs.traffic().count(false, count);
  return static_cast<int>(count);
}

int write_part(NfsConnection& nfs, std::string& file, uint64_t offset,
               std::span<const std::byte> data, stable_how stability) {
  const auto length = static_cast<u_int>(std::min(data.size(), nfs.write_limit()));
  char* bytes = const_cast<char*>(reinterpret_cast<const char*>(data.data()));
  WRITE3args arguments{as_handle(file), offset, length, stability, {length, bytes}};
  size_t count = 0;
  const auto take = [&](const WRITE3res& reply) { count = reply.WRITE3res_u.resok.count; };
  const int status = ask<WRITE3res>(nfs, LOCKSTEP_RPC(nfs3_write), arguments, take);
  if (status < 0) return status;
  nfs.traffic().count(true, count);
  return static_cast<int>(count);
}

}  // namespace lockstep::nfs3
