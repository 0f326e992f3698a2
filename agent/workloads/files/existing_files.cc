#include "agent/workloads/files/existing_files.h"

#include <algorithm>

#include "agent/targets/target_table.h"
#include "common/random.h"

namespace lockstep {
namespace {

struct LastScan {
  pb::ScanTree query;
  std::shared_ptr<const ExistingFiles> files;
};

}  // namespace

ExistingFiles::ExistingFiles(Tree& tree, const pb::ScanTree& query, RunContext& context) {
  if (query.part() >= query.parts()) throw unsound_order("a scan with no part");
  for (uint32_t directory = 0; directory < directories_.size(); ++directory) {
    scan(directory, tree, query, context);
  }
  if (query.part() > 0) skips_.Clear();
}

// Hosts agree on the parts without talking, and a change between their scans disturbs only the
// directory that it is in.
void ExistingFiles::scan(uint32_t directory, Tree& tree, const pb::ScanTree& query,
                         RunContext& context) {
  const std::string& path = directories_[directory];
  std::string letters;
  std::vector<std::pair<uint64_t, uint32_t>> names;
  const int error = tree.list(path, [&](std::string_view name, Tree::Entry entry) {
    if (entry == Tree::Entry::kFile) {
      names.emplace_back(letters.size(), name.size());
      letters += name;
    } else if (entry == Tree::Entry::kDirectory) {
      directories_.push_back((directory == 0 ? "" : path + "/").append(name));
    } else {
      skips_.set_special(skips_.special() + 1);
    }
    context.show_life();
  });
  if (error != 0 && (directory == 0 || !count_skip(error, skips_))) {
    throw directory == 0 ? tree.error("list", path, error).as_bad_input()
                         : tree.error("list", path, error);
  }
  const auto text = [&](const auto& name) {
    return std::string_view(letters).substr(name.first, name.second);
  };
  if (query.parts() > 1) std::ranges::sort(names, {}, text);
  const uint64_t first = (query.part() + (hash_text(path) % query.parts())) % query.parts();
  if (first == 0 && error == 0) own_directories_.push_back(path);
  for (uint64_t place = first; place < names.size(); place += query.parts()) {
    const std::string_view name = text(names[place]);
    files_.push_back({directory, names[place].second, letters_.size()});
    letters_.insert(letters_.end(), name.begin(), name.end());
  }
  context.show_life();
}

void ExistingFiles::locate(uint64_t number, TreeFile& file) const {
  const Name& name = files_[number];
  file.path.clear();
  if (name.directory > 0) (file.path = directories_[name.directory]) += '/';
  const size_t start = file.path.size();
  file.path.resize(start + name.length);
  std::copy_n(letters_.begin() + static_cast<ptrdiff_t>(name.at), name.length, &file.path[start]);
}

std::shared_ptr<const ExistingFiles> existing_files(const pb::ScanTree& query,
                                                    RunContext& context) {
  auto& last = context.state<LastScan>();
  if (!last.files || last.query.target() != query.target() || last.query.part() != query.part() ||
      last.query.parts() != query.parts()) {
    last.files.reset();
    last.files = std::make_shared<ExistingFiles>(
        *open_volume(query.target(), context)->open_tree("", false), query, context);
    last.query = query;
  }
  return last.files;
}

bool count_skip(int error_number, pb::TreeSkips& skips) {
  switch (error_number) {
    case ENOENT:
    case ENOTDIR:
    case ESTALE:
      skips.set_gone(skips.gone() + 1);
      return true;
    case EACCES:
    case EPERM:
    case EAGAIN:
    case ENOKEY:
    case EBUSY:
      skips.set_unreadable(skips.unreadable() + 1);
      return true;
    case ELOOP:
    case ENXIO:
    case EXDEV:
    case EISDIR:
      skips.set_special(skips.special() + 1);
      return true;
    default:
      return false;
  }
}

}  // namespace lockstep
