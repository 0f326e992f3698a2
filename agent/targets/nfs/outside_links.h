#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "agent/targets/nfs/nfs_tree.h"

namespace lockstep {

// The symbolic links of a user's tree that lead to regular files outside it, as model hubs make
// them. A link's text is read as a path on the server.
class OutsideLinks {
 public:
  OutsideLinks(NfsConnection& nfs, ReachDirectory reach) : nfs_(nfs), reach_(std::move(reach)) {}

  // The tree in which the link's file is now open, or null if there is none that may be read.
  Tree* open(const std::string& link);
  // Whether it leads to such a file, and no earlier link did.
  bool is_first(const std::string& link);

 private:
  std::optional<std::string> end_of(const std::string& link);
  Tree* tree_at(const std::string& directory);

  NfsConnection& nfs_;
  ReachDirectory reach_;
  std::map<std::string, std::unique_ptr<Tree>> trees_;
  std::set<std::string> listed_;
  // Of the open file.
  std::string end_;
  std::string name_;
};

// An NfsTree that reads through those links.
template <typename Version>
class FollowingTree final : public Version {
 public:
  FollowingTree(std::unique_ptr<NfsConnection> connection, ReachDirectory reach)
      : Version(std::move(connection), ""), links_(this->nfs(), std::move(reach)) {}

  int open(const std::string& path, Tree::Use use) override {
    const int number = Version::open(path, use);
    linked_ = use == Tree::Use::kRead && this->met_a_link(number) ? links_.open(path) : nullptr;
    return linked_ != nullptr ? 0 : number;
  }
  std::optional<uint64_t> size() override {
    return linked_ != nullptr ? linked_->size() : Version::size();
  }
  size_t read(std::span<std::byte> data, uint64_t offset) override {
    return linked_ != nullptr ? linked_->read(data, offset) : Version::read(data, offset);
  }
  void close() override { linked_ != nullptr ? linked_->close() : Version::close(); }

  int list(const std::string& path, const Tree::Visit& visit) override {
    return Version::list(path, [&](std::string_view name, Tree::Entry entry) {
      const bool is_linked =
          entry == Tree::Entry::kSpecial && links_.is_first((path + "/").append(name));
      visit(name, is_linked ? Tree::Entry::kFile : entry);
    });
  }

 private:
  OutsideLinks links_;
  Tree* linked_ = nullptr;
};

template <typename Version>
std::unique_ptr<Tree> make_nfs_tree(std::unique_ptr<NfsConnection> connection, std::string root,
                                    ReachDirectory reach) {
  if (reach)
    return std::make_unique<FollowingTree<Version>>(std::move(connection), std::move(reach));
  return std::make_unique<Version>(std::move(connection), std::move(root));
}

}  // namespace lockstep
