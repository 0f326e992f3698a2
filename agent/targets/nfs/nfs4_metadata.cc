#include <fcntl.h>
#include <nfsc/libnfs.h>

#include <algorithm>

#include "agent/targets/nfs/nfs_metadata.h"

namespace lockstep {
namespace {

// Version 4 sends a whole path in one call, so libnfs's own functions cost no extra round trip.
class Nfs4Metadata final : public Metadata {
 public:
  Nfs4Metadata(std::unique_ptr<NfsConnection> connection, std::string directory)
      : nfs_(std::move(connection)), directory_(std::move(directory)) {}

  void make_directory(const std::string& name) override { on(name, "create", nfs_mkdir_async); }
  void remove_directory(const std::string& name) override { on(name, "remove", nfs_rmdir_async); }
  void stat(const std::string& name) override { on(name, "examine", nfs_lstat64_async); }
  void unlink(const std::string& name) override { on(name, "remove", nfs_unlink_async); }

  void rename(const std::string& from, const std::string& to) override {
    on(from, "rename", nfs_rename_async, path_to(to).c_str());
  }

  void create(const std::string& name, std::span<const std::byte> content) override {
    const std::string path = path_to(name);
    int flags = O_WRONLY | O_EXCL;
    nfs_->across_outages([&] {
      nfsfh* file = nfs_->create(path, std::exchange(flags, O_WRONLY));
      for (size_t at = 0; at < content.size();) {
        const size_t length = std::min(content.size() - at, nfs_->write_limit());
        at += moved(nfs_->call(start_nfs_write, file, &content[at], at, length), "write", path);
      }
      nfs_->check(nfs_->call(nfs_close_async, file), "close", path);
    });
  }

  void open(const std::string& name, std::span<std::byte> content) override {
    const std::string path = path_to(name);
    nfs_->across_outages([&] {
      nfsfh* file = nfs_->open(path, O_RDONLY | O_NOFOLLOW);
      for (size_t at = 0; at < content.size();) {
        const size_t length = std::min(content.size() - at, nfs_->read_limit());
        const NfsConnection::Take keep = [&](int count, void* data) {
          keep_read_data(&content[at], data, std::min<size_t>(count, length));
        };
        at += moved(nfs_->call_taking(keep, start_nfs_read, file, &content[at], at, length), "read",
                    path);
      }
      nfs_->check(nfs_->call(nfs_close_async, file), "close", path);
    });
  }

  // libnfs fetches the whole directory as one batch.
  size_t list_next() override {
    const size_t count = listed_ ? 0 : list_nfs_directory(*nfs_, directory_).size();
    listed_ = count > 0;
    return count;
  }

 private:
  std::string path_to(const std::string& name) const { return directory_ + "/" + name; }

  template <typename Function, typename... Arguments>
  void on(const std::string& name, std::string_view operation, Function function,
          Arguments... arguments) {
    const std::string path = path_to(name);
    const auto attempt = [&] { return nfs_->call(function, path.c_str(), arguments...); };
    nfs_->check(operation == "examine" ? attempt() : nfs_->at_most_once(attempt), operation, path);
  }

  size_t moved(int status, std::string_view operation, const std::string& path) const {
    nfs_->check(status == 0 ? -EIO : status, operation, path);
    nfs_->traffic().count(operation == "write", status);
    return status;
  }

  std::unique_ptr<NfsConnection> nfs_;
  std::string directory_;
  bool listed_ = false;
};

}  // namespace

std::unique_ptr<Metadata> make_nfs4_metadata(std::unique_ptr<NfsConnection> connection,
                                             const std::string& directory) {
  return std::make_unique<Nfs4Metadata>(std::move(connection), directory);
}

std::vector<NfsEntry> list_nfs_directory(NfsConnection& connection, const std::string& directory) {
  nfsdir* listing = nullptr;
  const NfsConnection::Take take = [&](int, void* data) { listing = static_cast<nfsdir*>(data); };
  connection.check(connection.call_taking(take, nfs_opendir_async, directory.c_str()), "list",
                   directory);
  std::vector<NfsEntry> entries;
  while (const nfsdirent* entry = nfs_readdir(connection.get(), listing)) {
    const std::string name = entry->name;
    if (name != "." && name != "..") entries.push_back({name, entry->mode});
  }
  nfs_closedir(connection.get(), listing);
  return entries;
}

}  // namespace lockstep
