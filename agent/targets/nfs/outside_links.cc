#include "agent/targets/nfs/outside_links.h"

#include <nfsc/libnfs.h>
#include <filesystem>

namespace lockstep {
namespace {

// Each takes a connection.
constexpr size_t kMostDirectories = 16;

}  // namespace

std::optional<std::string> OutsideLinks::end_of(const std::string& link) {
  const std::filesystem::path path = std::filesystem::path("/" + link).lexically_normal();
  std::string text;
  const NfsConnection::Take take = [&](int, void* data) { text = static_cast<const char*>(data); };
  if (nfs_.call_taking(take, nfs_readlink_async, path.c_str()) < 0) return std::nullopt;
  const std::filesystem::path root = nfs_.url().path;
  const std::string end = ((root / path.relative_path()).parent_path() / text).lexically_normal();
  // A file inside the tree is read under its own name.
  return end.starts_with((root / "").string()) ? std::nullopt : std::optional(end);
}

Tree* OutsideLinks::tree_at(const std::string& directory) {
  if (!trees_.contains(directory)) {
    if (trees_.size() >= kMostDirectories) trees_.clear();
    trees_[directory] = reach_(directory);
  }
  return trees_.at(directory).get();
}

Tree* OutsideLinks::open(const std::string& link) {
  end_ = end_of(link).value_or("");
  const std::filesystem::path end = end_;
  name_ = end.filename();
  Tree* tree = name_.empty() ? nullptr : tree_at(end.parent_path());
  if (tree == nullptr || tree->open(name_, Tree::Use::kRead) != 0) return nullptr;
  if (tree->size()) return tree;
  tree->close();
  return nullptr;
}

bool OutsideLinks::is_first(const std::string& link) {
  Tree* tree = open(link);
  if (tree == nullptr) return false;
  tree->close();
  return listed_.insert(end_).second;
}

}  // namespace lockstep
