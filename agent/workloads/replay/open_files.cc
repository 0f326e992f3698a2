#include "agent/workloads/replay/open_files.h"

#include <fmt/format.h>

#include "common/scratch_names.h"

namespace lockstep {

void OpenFiles::note_open(uint64_t handle, uint64_t path) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<File>& file = by_path_[path];
  if (!file) file = std::make_shared<File>(File{.path = path});
  ++file->handles;
  by_handle_[handle] = file;
}

void OpenFiles::note_rename(uint64_t from, uint64_t to) {
  const std::scoped_lock lock(mutex_);
  const auto entry = by_path_.extract(from);
  if (!entry) return;
  entry.mapped()->path = to;
  by_path_[to] = entry.mapped();
}

std::optional<std::string> OpenFiles::hide(uint64_t path) {
  const std::scoped_lock lock(mutex_);
  const auto entry = by_path_.extract(path);
  if (!entry) return std::nullopt;
  return entry.mapped()->hidden_as = fmt::format("{}copy.{}", kOwnPrefix, ++hidden_);
}

std::optional<std::string> OpenFiles::note_close(uint64_t handle) {
  const std::scoped_lock lock(mutex_);
  const auto entry = by_handle_.extract(handle);
  if (!entry || --entry.mapped()->handles > 0) return std::nullopt;
  if (!entry.mapped()->hidden_as) by_path_.erase(entry.mapped()->path);
  return entry.mapped()->hidden_as;
}

}  // namespace lockstep
