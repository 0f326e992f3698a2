#include <cstring>

#include "agent/targets/nfs/nfs3_calls.h"
#include "agent/targets/nfs/nfs_metadata.h"

namespace lockstep {
namespace {

// libnfs's own functions look up every part of a path for every operation. Calls on the
// directory's handle make each operation the one call that a kernel client would send.
class Nfs3Metadata final : public Metadata {
 public:
  Nfs3Metadata(std::unique_ptr<NfsConnection> connection, std::string directory)
      : path_(std::move(directory)),
        directory_(nfs3::handle_of(*connection, path_)),
        nfs_(std::move(connection)) {}

  void make_directory(const std::string& name) override {
    MKDIR3args arguments{.where = entry(name), .attributes = nfs3::with_mode(0755)};
    check(nfs3::change<MKDIR3res>(*nfs_, LOCKSTEP_RPC(nfs3_mkdir), arguments), "create", name);
  }

  void remove_directory(const std::string& name) override {
    RMDIR3args arguments{.object = entry(name)};
    check(nfs3::change<RMDIR3res>(*nfs_, LOCKSTEP_RPC(nfs3_rmdir), arguments), "remove", name);
  }

  void create(const std::string& name, std::span<const std::byte> content) override {
    check(nfs3::create_file(*nfs_, entry(name), file_), "create", name);
    if (file_.empty() && !content.empty()) stat(name);
    for (size_t at = 0; at < content.size();) at += write(name, at, content.subspan(at));
  }

  // The reply to LOOKUP carries the attributes.
  void stat(const std::string& name) override {
    LOOKUP3args arguments{.what = entry(name)};
    const auto take = [&](const LOOKUP3res& reply) {
      nfs3::keep(file_, reply.LOOKUP3res_u.resok.object);
    };
    check(nfs3::ask<LOOKUP3res>(*nfs_, LOCKSTEP_RPC(nfs3_lookup), arguments, take), "examine",
          name);
  }

  // Version 3 has no OPEN: a client looks the name up, and asks what it may do.
  void open(const std::string& name, std::span<std::byte> content) override {
    stat(name);
    ACCESS3args arguments{.object = nfs3::as_handle(file_), .access = ACCESS3_READ};
    check(nfs3::ask<ACCESS3res>(*nfs_, LOCKSTEP_RPC(nfs3_access), arguments), "open", name);
    for (size_t at = 0; at < content.size();) at += read(name, at, content.subspan(at));
  }

  void rename(const std::string& from, const std::string& to) override {
    RENAME3args arguments{.from = entry(from), .to = entry(to)};
    check(nfs3::change<RENAME3res>(*nfs_, LOCKSTEP_RPC(nfs3_rename), arguments), "rename", from);
  }

  void unlink(const std::string& name) override {
    REMOVE3args arguments{.object = entry(name)};
    check(nfs3::change<REMOVE3res>(*nfs_, LOCKSTEP_RPC(nfs3_remove), arguments), "remove", name);
  }

  size_t list_next() override {
    size_t count = 0;
    while (count == 0 && !listed_all_) {
      listing_.dir = nfs3::as_handle(directory_);
      listing_.count = kListingBytes;
      const auto take = [&](const READDIR3res& reply) {
        count = take_batch(reply.READDIR3res_u.resok);
      };
      check(nfs3::ask<READDIR3res>(*nfs_, LOCKSTEP_RPC(nfs3_readdir), listing_, take), "list", "");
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

  diropargs3 entry(const std::string& name) {
    return {nfs3::as_handle(directory_), const_cast<char*>(name.c_str())};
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
    const int count = nfs3::write_part(*nfs_, file_, offset, rest);
    return check(count == 0 ? -ENOSPC : count, "write", name);
  }

  size_t read(const std::string& name, uint64_t offset, std::span<std::byte> rest) {
    const int count = nfs3::read_part(*nfs_, file_, offset, rest);
    return check(count == 0 ? -ENODATA : count, "read", name);
  }

  // Builds the path only on failure, since the timed loop must not allocate.
  int check(int status, std::string_view operation, const std::string& name) const {
    if (status < 0) throw nfs_->error(status, operation, path_ + "/" + name);
    return status;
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
