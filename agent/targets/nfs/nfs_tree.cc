#include "agent/targets/nfs/nfs_tree.h"

#include <nfsc/libnfs.h>
#include <sys/stat.h>
#include "agent/targets/nfs/raw_calls.h"

namespace lockstep {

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

// libnfs fetches the whole directory as one batch.
void NfsTree::count_names(const std::function<bool(size_t)>& on_batch) {
  if (const size_t count = list_nfs_directory(*nfs_, whole_path(".")).size(); count > 0)
    on_batch(count);
}

std::string NfsTree::whole_path(const std::string& path) const {
  if (path != ".") return root_ + "/" + path;
  return root_.empty() ? "/" : root_;
}

int NfsTree::list(const std::string& path, const Visit& visit) {
  std::vector<NfsEntry> entries;
  try {
    entries = list_nfs_directory(*nfs_, whole_path(path));
  } catch (const NfsLost&) {
    throw;
  } catch (const Error& refusal) {
    if (refusal.error_number() == 0) throw;
    return refusal.error_number();
  }
  for (const NfsEntry& entry : entries) {
    visit(entry.name, S_ISREG(entry.mode)   ? Entry::kFile
                      : S_ISDIR(entry.mode) ? Entry::kDirectory
                                            : Entry::kSpecial);
  }
  return 0;
}

std::string NfsTree::name_of(const std::string& path) const {
  return nfs_->name_of(whole_path(path));
}

Error NfsTree::error(std::string_view operation, const std::string& path, int number) const {
  return nfs_->error(-number, operation, whole_path(path));
}

}  // namespace lockstep
