#include <fcntl.h>
#include <nfsc/libnfs.h>
#include <sys/stat.h>

#include <algorithm>

#include "agent/targets/nfs/nfs_tree.h"
#include "agent/targets/nfs/outside_links.h"

namespace lockstep {
namespace {

// Version 4 sends a whole path in one call, so libnfs's own functions cost no extra round trip.
class Nfs4Tree : public NfsTree {
 public:
  using NfsTree::NfsTree;

  int open(const std::string& path, Use use) override {
    path_ = &path;
    flags_ = O_NOFOLLOW |
             (use == Use::kRead ? O_RDONLY : (use == Use::kUpdate ? O_RDWR : O_WRONLY) | O_SYNC);
    if (use != Use::kCreate) return -open_again();
    try {
      file_ = nfs().create(whole_path(path), flags_ | O_EXCL);
    } catch (const Error& error) {
      if (error.error_number() != EEXIST) throw;
      return EEXIST;
    }
    return 0;
  }

  std::optional<uint64_t> size() override {
    nfs_stat_64 found{};
    const NfsConnection::Take take = [&](int, void* data) {
      found = *static_cast<nfs_stat_64*>(data);
    };
    on_file("examine", [&] { return nfs().call_taking(take, nfs_fstat64_async, file_); });
    return S_ISREG(found.nfs_mode) ? std::optional<uint64_t>(found.nfs_size) : std::nullopt;
  }

  size_t read(std::span<std::byte> data, uint64_t offset) override {
    const size_t length = std::min(data.size(), nfs().read_limit());
    const NfsConnection::Take keep = [&](int count, void* bytes) {
      keep_read_data(data.data(), bytes, std::min<size_t>(count, length));
    };
    const size_t count = on_file("read", [&] {
      return nfs().call_taking(keep, start_nfs_read, file_, data.data(), offset, length);
    });
    nfs().traffic().count(false, count);
    return count;
  }

  size_t write(std::span<const std::byte> data, uint64_t offset) override {
    const size_t length = std::min(data.size(), nfs().write_limit());
    const size_t count = on_file(
        "write", [&] { return nfs().call(start_nfs_write, file_, data.data(), offset, length); });
    nfs().traffic().count(true, count);
    return count;
  }

  void close() override {
    on_file("close", [&] { return nfs().call(nfs_close_async, std::exchange(file_, nullptr)); });
  }

  void stat(const std::string& path) override {
    check(on(path, nfs_lstat64_async), "examine", path);
  }

  void access(const std::string& path) override {
    check(on(path, nfs_access_async, R_OK), "examine", path);
  }

  void chmod(const std::string& path, uint32_t mode) override {
    check(on(path, nfs_lchmod_async, static_cast<int>(mode)), "change the mode of", path);
  }

  void rename(const std::string& from, const std::string& to) override {
    check(once(from, nfs_rename_async, whole_path(to).c_str()), "rename", from);
  }

  void unlink(const std::string& path) override {
    check(once(path, nfs_unlink_async), "remove", path);
  }

  bool make_directory(const std::string& path) override {
    const int status = once(path, nfs_mkdir_async);
    if (status != -EEXIST) check(status, "create", path);
    return status == 0;
  }

  int link(const std::string& from, const std::string& to) override {
    return -once(from, nfs_link_async, whole_path(to).c_str());
  }

  void remove_directory(const std::string& path) override {
    check(once(path, nfs_rmdir_async), "remove", path);
  }

 protected:
  // Whether an open with that outcome may have been of a symbolic link.
  static bool met_a_link(int number) { return number == ELOOP; }

 private:
  template <typename Function, typename... Arguments>
  int on(const std::string& path, Function function, Arguments... arguments) {
    return nfs().call(function, whole_path(path).c_str(), arguments...);
  }

  template <typename Function, typename... Arguments>
  int once(const std::string& path, Function function, Arguments... arguments) {
    return nfs().at_most_once([&] { return on(path, function, arguments...); });
  }

  int open_again() {
    const NfsConnection::Take take = [&](int, void* data) { file_ = static_cast<nfsfh*>(data); };
    return std::min(nfs().call_taking(take, nfs_open_async, whole_path(*path_).c_str(), flags_), 0);
  }

  // An open file is lost with its connection.
  template <typename Attempt>
  size_t on_file(std::string_view operation, const Attempt& attempt) {
    bool lost = false;
    const int status = nfs().across_outages([&] {
      if (std::exchange(lost, true)) check(open_again(), "open", *path_);
      return attempt();
    });
    check(status, operation, *path_);
    return status;
  }

  nfsfh* file_ = nullptr;
  const std::string* path_ = nullptr;
  int flags_ = 0;
};

}  // namespace

std::unique_ptr<Tree> make_nfs4_tree(std::unique_ptr<NfsConnection> connection, std::string root,
                                     ReachDirectory reach) {
  return make_nfs_tree<Nfs4Tree>(std::move(connection), std::move(root), std::move(reach));
}

}  // namespace lockstep
