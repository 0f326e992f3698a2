#include "agent/workloads/files/tree_queries.h"

#include <fmt/format.h>
#include <google/protobuf/text_format.h>

#include "agent/targets/target_table.h"
#include "agent/workloads/files/existing_files.h"
#include "agent/workloads/files/file_order.h"
#include "agent/workloads/files/place_sample.h"
#include "common/scratch_names.h"
#include "common/units.h"

namespace lockstep {
namespace {

pb::TreeFound scan_tree(const pb::ScanTree& query, RunContext& context) {
  constexpr uint64_t kSample = 200;
  const auto volume = open_volume(query.target(), context);
  const auto files = existing_files(query, context);
  const auto tree = volume->open_tree("", false);
  tree->read_only_parts();
  pb::TreeFound found;
  found.set_files(files->count());
  *found.mutable_skips() = files->skips();
  if (query.evict()) tree->flush_all();
  TreeFile file;
  for (uint64_t turn = 0; turn < files->count(); ++turn) {
    if (!query.evict() && found.sampled_files() >= kSample && found.sampled_bytes() > 0) break;
    files->locate(shuffled_place(turn, files->count(), 0), file);
    context.show_life();
    if (tree->open(file.path, Tree::Use::kRead) != 0) continue;
    found.set_sampled_files(found.sampled_files() + 1);
    found.set_sampled_bytes(found.sampled_bytes() + tree->size().value_or(0));
    if (query.evict()) tree->evict_file();
    tree->close();
  }
  return found;
}

pb::TreeStock read_tree_label(Tree& tree, const std::string& name) {
  if (const int error = tree.open(name, Tree::Use::kRead); error != 0) {
    if (error == ENOENT) return {};
    throw tree.error("open", name, error);
  }
  std::string text(std::min(tree.size().value_or(0), kMiB), ' ');
  tree.read_whole(std::as_writable_bytes(std::span(text)));
  tree.close();
  pb::TreeStock stock;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  return parser.ParseFromString(text, &stock) ? stock : pb::TreeStock();
}

void remove_if_there(Tree& tree, const std::string& name) {
  try {
    tree.unlink(name);
  } catch (const Error& error) {
    if (error.error_number() != ENOENT) throw;
  }
}

// Under another name first, since half a label would describe half the files.
void write_tree_label(Tree& tree, const std::string& name, const pb::TreeLabel& query) {
  const std::string draft =
      tree.holds_objects() ? name
                           : fmt::format("{}files.{}.0{}", kOwnPrefix, query.host(), kLabelSuffix);
  std::string text;
  if (!google::protobuf::TextFormat::PrintToString(query.stock(), &text))
    throw tree.error("describe", name, EINVAL);
  tree.flush_all();
  remove_if_there(tree, draft);
  tree.expect_bytes(text.size());
  tree.must_open(draft, Tree::Use::kCreate);
  tree.write_whole(draft, std::as_bytes(std::span(text)));
  tree.flush_file();
  tree.close();
  if (draft != name) tree.rename(draft, name);
}

pb::TreeStock label_tree(const pb::TreeLabel& query, RunContext& context) {
  if (query.scratch().empty()) throw bad_input("only Lockstep's directories have labels");
  const std::string name = fmt::format("{}files.{}{}", kOwnPrefix, query.host(), kLabelSuffix);
  const auto volume = open_volume(query.target(), context);
  std::unique_ptr<Tree> tree;
  try {
    tree = volume->open_tree(query.scratch(), false);
  } catch (const Error& error) {
    // Nothing was kept under that name.
    if (query.action() == pb::TreeLabel::READ && error.status() == ExitStatus::kBadInput) return {};
    throw;
  }
  if (query.action() == pb::TreeLabel::READ) return read_tree_label(*tree, name);
  remove_if_there(*tree, name);
  if (query.action() == pb::TreeLabel::WRITE) write_tree_label(*tree, name, query);
  tree->flush_all();
  return {};
}

}  // namespace

Handlers tree_query_handlers() {
  return {query_handler(scan_tree), query_handler(label_tree), query_handler(sample_places)};
}

}  // namespace lockstep
