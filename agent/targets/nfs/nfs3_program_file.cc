#include "agent/targets/nfs/nfs3_program_file.h"

#include <atomic>

#include "agent/targets/nfs/nfs3_calls.h"

namespace lockstep {
namespace {

class Nfs3ProgramFile final : public ProgramFile {
 public:
  Nfs3ProgramFile(std::string handle, std::string path, uint64_t flags)
      : handle_(std::move(handle)),
        path_(std::move(path)),
        is_stable_((flags & (open_flag::kSync | open_flag::kDataSync | open_flag::kDirect)) != 0) {}

  int64_t perform(Tree& tree, const FileCall& call, std::span<std::byte> data,
                  ProgramFile* sink) override {
    NfsConnection& nfs = static_cast<NfsTree&>(tree).nfs();
    const int64_t result = ask_server(tree, nfs, call, data, static_cast<Nfs3ProgramFile*>(sink));
    // A directory may be removed while it is open. Data that cannot be moved is an error.
    const bool moves_data = call.kind == CallKind::kRead || call.kind == CallKind::kWrite ||
                            call.kind == CallKind::kCopy;
    return !moves_data && (result == -ESTALE || result == -ENOENT) ? 0 : result;
  }

 private:
  int64_t ask_server(Tree& tree, NfsConnection& nfs, const FileCall& call,
                     std::span<std::byte> data, Nfs3ProgramFile* sink) {
    switch (call.kind) {
      case CallKind::kRead:
        return nfs3::read_part(nfs, handle_, call.offset, data);
      case CallKind::kWrite:
        return write(nfs, call.offset, data);
      case CallKind::kCopy: {
        const int got = nfs3::read_part(nfs, handle_, call.offset,
                                        data.first(std::min(data.size(), nfs.write_limit())));
        return got <= 0 ? got : sink->write(nfs, call.value, data.first(got));
      }
      case CallKind::kFlush:
      case CallKind::kClose: {
        COMMIT3args arguments{.file = nfs3::as_handle(handle_)};
        if (!is_uncommitted_.exchange(false)) return 0;
        ++nfs.traffic().commits;
        return nfs3::ask<COMMIT3res>(nfs, LOCKSTEP_RPC(nfs3_commit), arguments);
      }
      case CallKind::kTruncate:
        return nfs3::set_attributes(nfs, handle_,
                                    {.size = {.set_it = 1, .set_size3_u = {call.length}}});
      case CallKind::kFsetattr:
        return nfs3::set_attributes(nfs, handle_, {.mtime = {.set_it = SET_TO_SERVER_TIME}});
      case CallKind::kList:
        return is_listed_.exchange(true) ? 0
                                         : -tree.list(path_, [](std::string_view, Tree::Entry) {});
      default:
        // The open brought the attributes, and the protocol has no locks and cannot allocate.
        return 0;
    }
  }

  int write(NfsConnection& nfs, uint64_t offset, std::span<const std::byte> data) {
    const int written =
        nfs3::write_part(nfs, handle_, offset, data, is_stable_ ? FILE_SYNC : UNSTABLE);
    is_uncommitted_ = !is_stable_;
    return written;
  }

  std::string handle_;
  std::string path_;
  bool is_stable_;
  std::atomic<bool> is_uncommitted_ = false;
  std::atomic<bool> is_listed_ = false;
};

}  // namespace

std::unique_ptr<ProgramFile> hold_nfs3_file(std::string handle, std::string path, uint64_t flags) {
  return std::make_unique<Nfs3ProgramFile>(std::move(handle), std::move(path), flags);
}

}  // namespace lockstep
