#pragma once

#include <memory>
#include <string>

#include "agent/targets/nfs/connection.h"
#include "agent/targets/volume/tree.h"

namespace lockstep {

struct NfsEntry {
  std::string name;
  // As in stat, the file's type included.
  uint32_t mode = 0;
};

// Every entry but "." and "..".
std::vector<NfsEntry> list_nfs_directory(NfsConnection& connection, const std::string& directory);

// What the versions share. Every write is stable when it returns, so there is nothing to flush.
class NfsTree : public Tree {
 public:
  // `root` is empty, or a directory's path within the URL's.
  NfsTree(std::unique_ptr<NfsConnection> connection, std::string root)
      : nfs_(std::move(connection)), root_(std::move(root)) {}

  int list(const std::string& path, const Visit& visit) override;

  bool keeps_removed_files() const override { return false; }
  void count_names(const std::function<bool(size_t)>& on_batch) override;
  void enter(const std::string& directory) override { root_ = whole_path(directory); }
  uint64_t reconnects() const override { return nfs_->reconnects(); }
  std::string name_of(const std::string& path) const override;
  Error error(std::string_view operation, const std::string& path, int number) const override;

  NfsConnection& nfs() const { return *nfs_; }

 protected:
  std::string whole_path(const std::string& path) const;
  // `status` is -errno on failure.
  void check(int status, std::string_view operation, const std::string& path) const {
    if (status < 0) throw error(operation, path, -status);
  }

 private:
  std::unique_ptr<NfsConnection> nfs_;
  std::string root_;
};

// Gives a tree at that directory of the server, or nothing where the agent may not read it.
using ReachDirectory = std::function<std::unique_ptr<Tree>(const std::string& directory)>;

// With `reach`, the tree has no root, and follows links to files outside it.
std::unique_ptr<Tree> make_nfs3_tree(std::unique_ptr<NfsConnection> connection, std::string root,
                                     ReachDirectory reach);
std::unique_ptr<Tree> make_nfs4_tree(std::unique_ptr<NfsConnection> connection, std::string root,
                                     ReachDirectory reach);

}  // namespace lockstep
