#include "agent/targets/nfs/nfs_tree.h"

#include <nfsc/libnfs.h>
#include <sys/stat.h>

#include "agent/targets/nfs/nfs_metadata.h"

namespace lockstep {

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
