#include "common/error.h"

#include <fmt/format.h>

#include <system_error>

namespace lockstep {
namespace {

std::string_view usual_remedy(int error_number) {
  switch (error_number) {
    case ENOENT:
      return "check the path, and that it is mounted";
    case ENOTDIR:
      return "give a directory";
    case EACCES:
    case EPERM:
      return "check the permissions of the user that runs it";
    case EROFS:
      return "it is read-only, so remount it, or under systemd add it to ReadWritePaths";
    case ENOSPC:
      return "the disk is full (ENOSPC), so free some space or lower --size";
    case EDQUOT:
      return "raise the quota or lower --size";
    case EFBIG:
      return "lower --size, or raise the file size limit (ulimit -f)";
    case EMFILE:
      return "raise the descriptor limit (ulimit -n)";
    case ENOMEM:
      return "ask for smaller buffers or fewer workers, or raise the limit (ulimit -v)";
    case EAGAIN:
      return "if it lasts, raise the limit on processes (ulimit -u, or the cgroup's pids.max)";
    case EIO:
      return "check the device or server, and the kernel's log";
    case ENOSYS:
      return "this kernel is too old for that, or a sandbox hides the call";
    case ESTALE:
      return "the server no longer knows this file, so check the export and remount it";
    default:
      return "";
  }
}

}  // namespace

Error Error::on_host(std::string host) const {
  Error copy = *this;
  copy.host_ = std::move(host);
  return copy;
}

Error Error::as_bad_input() const {
  Error copy = *this;
  copy.status_ = ExitStatus::kBadInput;
  return copy;
}

ExitStatus status_of(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr ? ours->status() : ExitStatus::kFailed;
}

Error bad_input(const std::string& message) { return {ExitStatus::kBadInput, message}; }

Error failure(const std::string& message) { return {ExitStatus::kFailed, message}; }

Error cut_short(const std::string& message) { return {ExitStatus::kFailed, message, ENODATA}; }

Error unsound_order(const std::string& what) {
  return bad_input(
      fmt::format("the agent refuses {}, which the controller should never have sent; this is a "
                  "fault in Lockstep, so please report the command",
                  what));
}

Error os_error(std::string_view operation, std::string_view path, int error_number) {
  const std::string_view remedy = usual_remedy(error_number);
  return {ExitStatus::kFailed,
          fmt::format("cannot {}{}{}: {}{}{}", operation, path.empty() ? "" : " ", path,
                      std::generic_category().message(error_number), remedy.empty() ? "" : "; ",
                      remedy),
          error_number};
}

}  // namespace lockstep
