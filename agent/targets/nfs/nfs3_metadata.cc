#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "agent/targets/nfs/nfs_metadata.h"
#include "agent/targets/nfs/raw_calls.h"

namespace lockstep {
namespace {

// libnfs's own functions look up every part of a path for every operation. Calls on the
// directory's handle make each operation the one call that a kernel client would send.
class Nfs3Metadata final : public Metadata {
 public:
  Nfs3Metadata(std::unique_ptr<NfsConnection> connection, std::string directory)
      : path_(std::move(directory)), nfs_(std::move(connection)) {
    nfs_->across_outages([&] {
      nfsfh* opened = nfs_->open(path_, O_RDONLY | O_NOFOLLOW);
      directory_ = copy_of(raw_handle_of(opened));
      nfs_->call(nfs_close_async, opened);
    });
  }

  void make_directory(const std::string& name) override {
    MKDIR3args arguments{.where = entry(name), .attributes = with_mode(0755)};
    send<MKDIR3res>(LOCKSTEP_RPC(nfs3_mkdir), arguments, "create", name);
  }

  void remove_directory(const std::string& name) override {
    RMDIR3args arguments{.object = entry(name)};
    send<RMDIR3res>(LOCKSTEP_RPC(nfs3_rmdir), arguments, "remove", name);
  }

  void create(const std::string& name, std::span<const std::byte> content) override {
    CREATE3args arguments{.where = entry(name), .how = {.mode = GUARDED}};
    arguments.how.createhow3_u.g_obj_attributes = with_mode(0644);
    file_.clear();
    send<CREATE3res>(LOCKSTEP_RPC(nfs3_create), arguments, "create", name, [&](const auto& reply) {
      const post_op_fh3& made = reply.CREATE3res_u.resok.obj;
      if (made.handle_follows != 0) file_ = copy_of(made.post_op_fh3_u.handle);
    });
    if (file_.empty() && !content.empty()) stat(name);
    for (size_t at = 0; at < content.size();) at += write(name, at, content.subspan(at));
  }

  // The reply to LOOKUP carries the attributes.
  void stat(const std::string& name) override {
    LOOKUP3args arguments{.what = entry(name)};
    send<LOOKUP3res>(LOCKSTEP_RPC(nfs3_lookup), arguments, "examine", name,
                     [&](const auto& reply) { file_ = copy_of(reply.LOOKUP3res_u.resok.object); });
  }

  // Version 3 has no OPEN: a client looks the name up, and asks what it may do.
  void open(const std::string& name, std::span<std::byte> content) override {
    stat(name);
    ACCESS3args arguments{.object = handle(file_), .access = ACCESS3_READ};
    send<ACCESS3res>(LOCKSTEP_RPC(nfs3_access), arguments, "open", name);
    for (size_t at = 0; at < content.size();) at += read(name, at, content.subspan(at));
  }

  void rename(const std::string& from, const std::string& to) override {
    RENAME3args arguments{.from = entry(from), .to = entry(to)};
    send<RENAME3res>(LOCKSTEP_RPC(nfs3_rename), arguments, "rename", from);
  }

  void unlink(const std::string& name) override {
    REMOVE3args arguments{.object = entry(name)};
    send<REMOVE3res>(LOCKSTEP_RPC(nfs3_remove), arguments, "remove", name);
  }

  size_t list_next() override {
    size_t count = 0;
    while (count == 0 && !listed_all_) {
      listing_.dir = handle(directory_);
      listing_.count = kListingBytes;
      send<READDIR3res>(LOCKSTEP_RPC(nfs3_readdir), listing_, "list", "",
                        [&](const auto& reply) { count = take_batch(reply.READDIR3res_u.resok); });
    }
    if (count == 0) {
      listing_ = {};
      listed_all_ = false;
    }
    return count;
  }

 private:
  // libnfs decodes a listing by recursion, so a batch must stay small.
  static constexpr uint32_t kListingBytes = 8192;

  static std::string copy_of(const nfs_fh3& from) {
    return {from.data.data_val, from.data.data_len};
  }
  static nfs_fh3 handle(std::string& bytes) {
    return {{static_cast<u_int>(bytes.size()), bytes.data()}};
  }
  static sattr3 with_mode(uint32_t mode) { return {.mode = {.set_it = 1, .set_mode3_u = {mode}}}; }

  diropargs3 entry(const std::string& name) {
    return {handle(directory_), const_cast<char*>(name.c_str())};
  }

  size_t take_batch(const READDIR3resok& batch) {
    size_t count = 0;
    // libnfs packs entries without aligning them.
    entry3 item{};
    for (const void* next = batch.reply.entries; next != nullptr; next = item.nextentry) {
      std::memcpy(&item, next, sizeof item);
      const std::string_view name = item.name;
      if (name != "." && name != "..") ++count;
      listing_.cookie = item.cookie;
    }
    std::memcpy(listing_.cookieverf, batch.cookieverf, sizeof listing_.cookieverf);
    listed_all_ = batch.reply.eof != 0 || batch.reply.entries == nullptr;
    return count;
  }

  size_t write(const std::string& name, uint64_t offset, std::span<const std::byte> rest) {
    const auto length = static_cast<u_int>(std::min(rest.size(), nfs_->write_limit()));
    char* bytes = const_cast<char*>(reinterpret_cast<const char*>(rest.data()));
    WRITE3args arguments{handle(file_), offset, length, FILE_SYNC, {length, bytes}};
    size_t count = 0;
    send<WRITE3res>(LOCKSTEP_RPC(nfs3_write), arguments, "write", name,
                    [&](const auto& reply) { count = reply.WRITE3res_u.resok.count; });
    if (count == 0) throw nfs_->error(-ENOSPC, "write", path_ + "/" + name);
    nfs_->traffic().count(true, count);
    return count;
  }

  size_t read(const std::string& name, uint64_t offset, std::span<std::byte> rest) {
    const auto length = static_cast<u_int>(std::min(rest.size(), nfs_->read_limit()));
    READ3args arguments{handle(file_), offset, length};
#ifdef LIBNFS_API_V2
    const auto start = [&](rpc_context* rpc, rpc_cb callback, READ3args* what, void* self) {
      return rpc_nfs3_read_task(rpc, callback, rest.data(), length, what, self) != nullptr;
    };
#else
    const auto start = LOCKSTEP_RPC(nfs3_read);
#endif
    size_t count = 0;
    send<READ3res>(start, arguments, "read", name, [&](const auto& reply) {
      count = std::min(reply.READ3res_u.resok.count, length);
      keep_read_data(rest.data(), reply.READ3res_u.resok.data.data_val, count);
    });
    if (count == 0) throw nfs_->error(-ENODATA, "read", path_ + "/" + name);
    nfs_->traffic().count(false, count);
    return count;
  }

  template <typename Reply, typename Start, typename Arguments>
  void send(Start start, Arguments& arguments, std::string_view operation, const std::string& name,
            const std::function<void(const Reply&)>& take = {}) {
    const NfsConnection::Decode decode = [&take](const void* data) {
      const auto& reply = *static_cast<const Reply*>(data);
      if (reply.status != NFS3_OK) return nfsstat3_to_errno(reply.status);
      if (take) take(reply);
      return 0;
    };
    // A version 3 handle outlasts the server's restart.
    const auto attempt = [&] {
      return nfs_->across_outages([&] {
        return nfs_->until_served([&] { return nfs_->call_raw(start, &arguments, decode); });
      });
    };
    const bool changes = operation == "create" || operation == "remove" || operation == "rename";
    const int status = changes ? nfs_->at_most_once(attempt) : attempt();
    if (status < 0) throw nfs_->error(status, operation, path_ + "/" + name);
  }

  std::string path_;
  // The handles of the directory, and of the file in hand.
  std::string directory_;
  std::string file_;
  READDIR3args listing_{};
  bool listed_all_ = false;
  std::unique_ptr<NfsConnection> nfs_;
};

}  // namespace

std::unique_ptr<Metadata> make_nfs3_metadata(std::unique_ptr<NfsConnection> connection,
                                             const std::string& directory) {
  return std::make_unique<Nfs3Metadata>(std::move(connection), directory);
}

}  // namespace lockstep
