#include <fcntl.h>

#include <algorithm>
#include <map>

#include "agent/targets/nfs/nfs_tree.h"
#include "agent/targets/nfs/raw_calls.h"

namespace lockstep {
namespace {

// libnfs's own functions look up every part of a path for every operation. This remembers the
// directories' handles, as a kernel client does.
class Nfs3Tree final : public NfsTree {
 public:
  Nfs3Tree(std::unique_ptr<NfsConnection> connection, std::string root)
      : NfsTree(std::move(connection), std::move(root)) {
    nfs().across_outages([&] {
      nfsfh* opened = nfs().open(whole_path("."), O_RDONLY | O_NOFOLLOW);
      keep(root_handle_, raw_handle_of(opened));
      nfs().call(nfs_close_async, opened);
    });
  }

  int open(const std::string& path, Use use) override {
    path_ = &path;
    if (use == Use::kCreate) return -create(path);
    if (const int status = look_up(path); status < 0) return -status;
    // Version 3 has no OPEN: a client looks the name up, and asks what it may do.
    const uint32_t wanted = use == Use::kRead ? ACCESS3_READ : ACCESS3_MODIFY;
    return size_ ? -ask_access(wanted) : 0;
  }

  std::optional<uint64_t> size() override { return size_; }

  size_t read(std::span<std::byte> data, uint64_t offset) override {
    const auto length = static_cast<u_int>(std::min(data.size(), nfs().read_limit()));
    READ3args arguments{as_handle(file_), offset, length};
#ifdef LIBNFS_API_V2
    const auto start = [&](rpc_context* rpc, rpc_cb callback, READ3args* what, void* self) {
      return rpc_nfs3_read_task(rpc, callback, data.data(), length, what, self) != nullptr;
    };
#else
    const auto start = LOCKSTEP_RPC(nfs3_read);
#endif
    size_t count = 0;
    const auto take = [&](const READ3res& reply) {
      count = std::min(reply.READ3res_u.resok.count, length);
      keep_read_data(data.data(), reply.READ3res_u.resok.data.data_val, count);
    };
    check(ask<READ3res>(start, arguments, take), "read", *path_);
    nfs().traffic().count(false, count);
    return count;
  }

  size_t write(std::span<const std::byte> data, uint64_t offset) override {
    const auto length = static_cast<u_int>(std::min(data.size(), nfs().write_limit()));
    char* bytes = const_cast<char*>(reinterpret_cast<const char*>(data.data()));
    WRITE3args arguments{as_handle(file_), offset, length, FILE_SYNC, {length, bytes}};
    size_t count = 0;
    const auto take = [&](const WRITE3res& reply) { count = reply.WRITE3res_u.resok.count; };
    check(ask<WRITE3res>(LOCKSTEP_RPC(nfs3_write), arguments, take), "write", *path_);
    nfs().traffic().count(true, count);
    return count;
  }

  void close() override {}

  // The reply to LOOKUP carries the attributes.
  void stat(const std::string& path) override { check(look_up(path), "examine", path); }

  void access(const std::string& path) override {
    stat(path);
    check(ask_access(ACCESS3_READ), "examine", path);
  }

  void chmod(const std::string& path, uint32_t mode) override {
    stat(path);
    SETATTR3args arguments{.object = as_handle(file_), .new_attributes = attributes(mode)};
    check(ask<SETATTR3res>(LOCKSTEP_RPC(nfs3_setattr), arguments), "change the mode of", path);
  }

  void rename(const std::string& from, const std::string& to) override {
    RENAME3args arguments{.from = entry(from)};
    // The next look for a directory may forget this one.
    file_.assign(arguments.from.dir.data.data_val, arguments.from.dir.data.data_len);
    arguments.from.dir = as_handle(file_);
    arguments.to = entry(to);
    check(change<RENAME3res>(LOCKSTEP_RPC(nfs3_rename), arguments), "rename", from);
  }

  void unlink(const std::string& path) override {
    REMOVE3args arguments{.object = entry(path)};
    check(change<REMOVE3res>(LOCKSTEP_RPC(nfs3_remove), arguments), "remove", path);
  }

  void make_directory(const std::string& path) override {
    MKDIR3args arguments{.where = entry(path), .attributes = attributes(0755)};
    const int status = change<MKDIR3res>(LOCKSTEP_RPC(nfs3_mkdir), arguments);
    if (status != -EEXIST) check(status, "create", path);
  }

  void remove_directory(const std::string& path) override {
    RMDIR3args arguments{.object = entry(path)};
    check(change<RMDIR3res>(LOCKSTEP_RPC(nfs3_rmdir), arguments), "remove", path);
    directories_.erase(path);
  }

 private:
  static constexpr size_t kMostDirectoriesKnown = 4096;

  static void keep(std::string& bytes, const nfs_fh3& handle) {
    bytes.assign(handle.data.data_val, handle.data.data_len);
  }
  static nfs_fh3 as_handle(std::string& bytes) {
    return {{static_cast<u_int>(bytes.size()), bytes.data()}};
  }
  static sattr3 attributes(uint32_t mode) { return {.mode = {.set_it = 1, .set_mode3_u = {mode}}}; }

  // These return 0 or -errno.
  int find_entry(const std::string& path, diropargs3& found) {
    const size_t slash = path.rfind('/');
    found = {as_handle(root_handle_), const_cast<char*>(path.c_str()) + (slash + 1)};
    if (slash == std::string::npos) return 0;
    const std::string_view parent = std::string_view(path).substr(0, slash);
    auto known = directories_.find(parent);
    if (known == directories_.end()) {
      std::string handle;
      for (size_t from = 0; from < slash;) {
        const size_t to = path.find('/', from);
        const int status = look_up_directory(path.substr(0, to), from, handle);
        if (status < 0) return status;
        from = to + 1;
      }
      known = directories_.find(parent);
    }
    found.dir = as_handle(known->second);
    return 0;
  }

  // `handle` is its parent's, or empty for the root, and becomes its own.
  int look_up_directory(std::string path, size_t name_at, std::string& handle) {
    if (const auto known = directories_.find(path); known != directories_.end()) {
      handle = known->second;
      return 0;
    }
    std::string parent = handle.empty() ? root_handle_ : handle;
    LOOKUP3args arguments{.what = {as_handle(parent), &path[name_at]}};
    const auto take = [&](const LOOKUP3res& reply) {
      keep(handle, reply.LOOKUP3res_u.resok.object);
    };
    const int status = ask<LOOKUP3res>(LOCKSTEP_RPC(nfs3_lookup), arguments, take);
    if (directories_.size() >= kMostDirectoriesKnown) directories_.clear();
    if (status == 0) directories_[path] = handle;
    return status;
  }

  diropargs3 entry(const std::string& path) {
    diropargs3 found{};
    check(find_entry(path, found), "find", path);
    return found;
  }

  int look_up(const std::string& path) {
    LOOKUP3args arguments{};
    if (const int status = find_entry(path, arguments.what); status < 0) return status;
    bool described = false;
    const int status =
        ask<LOOKUP3res>(LOCKSTEP_RPC(nfs3_lookup), arguments, [&](const auto& reply) {
          const LOOKUP3resok& found = reply.LOOKUP3res_u.resok;
          keep(file_, found.object);
          described = found.obj_attributes.attributes_follow != 0;
          if (described) note_size(found.obj_attributes.post_op_attr_u.attributes);
        });
    if (status < 0 || described) return status;
    GETATTR3args object{as_handle(file_)};
    return ask<GETATTR3res>(LOCKSTEP_RPC(nfs3_getattr), object, [&](const auto& reply) {
      note_size(reply.GETATTR3res_u.resok.obj_attributes);
    });
  }

  void note_size(const fattr3& found) {
    size_ = found.type == NF3REG ? std::optional<uint64_t>(found.size) : std::nullopt;
  }

  int ask_access(uint32_t wanted) {
    ACCESS3args arguments{.object = as_handle(file_), .access = wanted};
    uint32_t granted = 0;
    const auto take = [&](const ACCESS3res& reply) { granted = reply.ACCESS3res_u.resok.access; };
    const int status = ask<ACCESS3res>(LOCKSTEP_RPC(nfs3_access), arguments, take);
    return status == 0 && (granted & wanted) == 0 ? -EACCES : status;
  }

  int create(const std::string& path) {
    CREATE3args arguments{.where = entry(path), .how = {.mode = GUARDED}};
    arguments.how.createhow3_u.g_obj_attributes = attributes(0644);
    file_.clear();
    const int status =
        change<CREATE3res>(LOCKSTEP_RPC(nfs3_create), arguments, [&](const auto& reply) {
          const post_op_fh3& made = reply.CREATE3res_u.resok.obj;
          if (made.handle_follows != 0) keep(file_, made.post_op_fh3_u.handle);
        });
    return status == 0 && file_.empty() ? look_up(path) : status;
  }

  // A version 3 handle outlasts the server's restart.
  template <typename Reply, typename Start, typename Arguments>
  int ask(Start start, Arguments& arguments, const std::function<void(const Reply&)>& take = {}) {
    const NfsConnection::Decode decode = [&take](const void* data) {
      const auto& reply = *static_cast<const Reply*>(data);
      if (reply.status != NFS3_OK) return nfsstat3_to_errno(reply.status);
      if (take) take(reply);
      return 0;
    };
    return nfs().across_outages([&] {
      return nfs().until_served([&] { return nfs().call_raw(start, &arguments, decode); });
    });
  }

  template <typename Reply, typename Start, typename Arguments>
  int change(Start start, Arguments& arguments,
             const std::function<void(const Reply&)>& take = {}) {
    return nfs().at_most_once([&] { return ask<Reply>(start, arguments, take); });
  }

  std::string root_handle_;
  std::map<std::string, std::string, std::less<>> directories_;
  // The file in hand.
  std::string file_;
  const std::string* path_ = nullptr;
  std::optional<uint64_t> size_;
};

}  // namespace

std::unique_ptr<Tree> make_nfs3_tree(std::unique_ptr<NfsConnection> connection, std::string root) {
  return std::make_unique<Nfs3Tree>(std::move(connection), std::move(root));
}

}  // namespace lockstep
