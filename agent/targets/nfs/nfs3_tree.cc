#include <map>

#include <cstring>
#include "agent/targets/nfs/nfs3_calls.h"
#include "agent/targets/nfs/nfs3_program_file.h"
#include "agent/targets/nfs/nfs_tree.h"
#include "agent/targets/nfs/outside_links.h"

namespace lockstep {
namespace {

// libnfs's own functions look up every part of a path for every operation. This remembers the
// directories' handles, as a kernel client does.
class Nfs3Tree : public NfsTree {
 public:
  Nfs3Tree(std::unique_ptr<NfsConnection> connection, std::string root)
      : NfsTree(std::move(connection), std::move(root)),
        root_handle_(nfs3::handle_of(nfs(), whole_path("."))) {}

  int open(const std::string& path, Use use) override {
    path_ = &path;
    if (use == Use::kCreate) return -create(path);
    if (const int status = look_up(path); status < 0) return -status;
    // Version 3 has no OPEN: a client looks the name up, and asks what it may do.
    const uint32_t wanted = use == Use::kRead ? ACCESS3_READ : ACCESS3_MODIFY;
    const int status = size_ ? ask_access(wanted) : 0;
    // The name was there, and its file has been replaced since.
    return status == -ENOENT ? ESTALE : -status;
  }

  void set_patience(std::optional<Nanos> patience) override { nfs().set_patience(patience); }

  std::optional<uint64_t> size() override { return size_; }

  size_t read(std::span<std::byte> data, uint64_t offset) override {
    return moved(nfs3::read_part(nfs(), file_, offset, data), "read");
  }

  size_t write(std::span<const std::byte> data, uint64_t offset) override {
    return moved(nfs3::write_part(nfs(), file_, offset, data), "write");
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
    check(nfs3::set_attributes(nfs(), file_, nfs3::with_mode(mode)), "change the mode of", path);
  }

  int hold(const std::string& path, uint64_t flags, std::unique_ptr<ProgramFile>& file) override {
    int status = (flags & open_flag::kExclusive) != 0 ? -ENOENT : look_up(path);
    if (status == -ENOENT && (flags & open_flag::kCreate) != 0) {
      status = create(path);
    } else if (status == 0 && (flags & open_flag::kTruncate) != 0) {
      status = nfs3::set_attributes(nfs(), file_, {.size = {.set_it = 1}});
    }
    if (status == 0) file = hold_nfs3_file(file_, path, flags);
    return -status;
  }

  int look_at(const std::string& path) override { return -look_up(path); }

  int touch(const std::string& path) override {
    const int status = look_up(path);
    return -(status < 0
                 ? status
                 : nfs3::set_attributes(nfs(), file_, {.mtime = {.set_it = SET_TO_SERVER_TIME}}));
  }

  void forget_directories() override { directories_.clear(); }

  void rename(const std::string& from, const std::string& to) override {
    RENAME3args arguments{.from = entry(from)};
    // The next look for a directory may forget this one.
    nfs3::keep(file_, arguments.from.dir);
    arguments.from.dir = nfs3::as_handle(file_);
    arguments.to = entry(to);
    check(nfs3::change<RENAME3res>(nfs(), LOCKSTEP_RPC(nfs3_rename), arguments), "rename", from);
  }

  void unlink(const std::string& path) override {
    REMOVE3args arguments{.object = entry(path)};
    check(nfs3::change<REMOVE3res>(nfs(), LOCKSTEP_RPC(nfs3_remove), arguments), "remove", path);
  }

  bool make_directory(const std::string& path) override {
    MKDIR3args arguments{.where = entry(path), .attributes = nfs3::with_mode(0755)};
    const int status = nfs3::change<MKDIR3res>(nfs(), LOCKSTEP_RPC(nfs3_mkdir), arguments);
    if (status != -EEXIST) check(status, "create", path);
    return status == 0;
  }

  int link(const std::string& from, const std::string& to) override {
    if (const int status = look_up(from); status < 0) return -status;
    LINK3args arguments{.file = nfs3::as_handle(file_), .link = entry(to)};
    return -nfs3::change<LINK3res>(nfs(), LOCKSTEP_RPC(nfs3_link), arguments);
  }

  void remove_directory(const std::string& path) override {
    RMDIR3args arguments{.object = entry(path)};
    check(nfs3::change<RMDIR3res>(nfs(), LOCKSTEP_RPC(nfs3_rmdir), arguments), "remove", path);
    directories_.erase(path);
  }

  void count_names(const std::function<bool(size_t)>& on_batch) override {
    READDIR3args listing{.dir = nfs3::as_handle(root_handle_), .count = kListingBytes};
    for (bool ended = false; !ended;) {
      size_t count = 0;
      const auto take = [&](const READDIR3res& reply) {
        const READDIR3resok& batch = reply.READDIR3res_u.resok;
        // libnfs packs entries without aligning them.
        entry3 item{};
        for (const void* next = batch.reply.entries; next != nullptr; next = item.nextentry) {
          std::memcpy(&item, next, sizeof item);
          const std::string_view name = item.name;
          if (name != "." && name != "..") ++count;
          listing.cookie = item.cookie;
        }
        std::memcpy(listing.cookieverf, batch.cookieverf, sizeof listing.cookieverf);
        ended = batch.reply.eof != 0 || batch.reply.entries == nullptr;
      };
      check(nfs3::ask<READDIR3res>(nfs(), LOCKSTEP_RPC(nfs3_readdir), listing, std::cref(take)),
            "list", ".");
      if (count > 0 && !on_batch(count)) return;
    }
  }

  void enter(const std::string& directory) override {
    NfsTree::enter(directory);
    root_handle_ = nfs3::handle_of(nfs(), whole_path("."));
    directories_.clear();
  }

 protected:
  // Whether an open with that outcome may have been of a symbolic link.
  bool met_a_link(int number) const { return number == 0 && !size_; }

 private:
  static constexpr size_t kMostDirectoriesKnown = 4096;
  // libnfs decodes a listing by recursion, so a batch must stay small.
  static constexpr uint32_t kListingBytes = 8192;

  size_t moved(int status, std::string_view operation) {
    check(status, operation, *path_);
    return status;
  }

  // These return 0 or -errno.
  int find_entry(const std::string& path, diropargs3& found) {
    const size_t slash = path.rfind('/');
    found = {nfs3::as_handle(root_handle_), const_cast<char*>(path.c_str()) + (slash + 1)};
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
    found.dir = nfs3::as_handle(known->second);
    return 0;
  }

  // `handle` is its parent's, or empty for the root, and becomes its own.
  int look_up_directory(std::string path, size_t name_at, std::string& handle) {
    if (const auto known = directories_.find(path); known != directories_.end()) {
      handle = known->second;
      return 0;
    }
    std::string parent = handle.empty() ? root_handle_ : handle;
    LOOKUP3args arguments{.what = {nfs3::as_handle(parent), &path[name_at]}};
    const auto take = [&](const LOOKUP3res& reply) {
      nfs3::keep(handle, reply.LOOKUP3res_u.resok.object);
    };
    const int status = nfs3::ask<LOOKUP3res>(nfs(), LOCKSTEP_RPC(nfs3_lookup), arguments, take);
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
        nfs3::ask<LOOKUP3res>(nfs(), LOCKSTEP_RPC(nfs3_lookup), arguments, [&](const auto& reply) {
          const LOOKUP3resok& found = reply.LOOKUP3res_u.resok;
          nfs3::keep(file_, found.object);
          described = found.obj_attributes.attributes_follow != 0;
          if (described) note_size(found.obj_attributes.post_op_attr_u.attributes);
        });
    if (status < 0 || described) return status;
    GETATTR3args object{nfs3::as_handle(file_)};
    return nfs3::ask<GETATTR3res>(
        nfs(), LOCKSTEP_RPC(nfs3_getattr), object,
        [&](const auto& reply) { note_size(reply.GETATTR3res_u.resok.obj_attributes); });
  }

  void note_size(const fattr3& found) {
    size_ = found.type == NF3REG ? std::optional<uint64_t>(found.size) : std::nullopt;
  }

  int ask_access(uint32_t wanted) {
    ACCESS3args arguments{.object = nfs3::as_handle(file_), .access = wanted};
    uint32_t granted = 0;
    const auto take = [&](const ACCESS3res& reply) { granted = reply.ACCESS3res_u.resok.access; };
    const int status = nfs3::ask<ACCESS3res>(nfs(), LOCKSTEP_RPC(nfs3_access), arguments, take);
    return status == 0 && (granted & wanted) == 0 ? -EACCES : status;
  }

  int create(const std::string& path) {
    const int status = nfs3::create_file(nfs(), entry(path), file_);
    return status == 0 && file_.empty() ? look_up(path) : status;
  }

  std::string root_handle_;
  std::map<std::string, std::string, std::less<>> directories_;
  // The file in hand.
  std::string file_;
  const std::string* path_ = nullptr;
  std::optional<uint64_t> size_;
};

}  // namespace

std::unique_ptr<Tree> make_nfs3_tree(std::unique_ptr<NfsConnection> connection, std::string root,
                                     ReachDirectory reach) {
  return make_nfs_tree<Nfs3Tree>(std::move(connection), std::move(root), std::move(reach));
}

}  // namespace lockstep
