#include <fmt/format.h>

#include "agent/workloads/files/existing_files.h"
#include "agent/workloads/files/tree_task.h"

namespace lockstep {
namespace {

// Examines or removes its part of the files, in the order in which they were written.
class VisitTask final : public TreeTask {
 public:
  VisitTask(TreeWork& shared, Worker& own)
      : TreeTask(shared, own),
        meter_(own.add_meter()),
        deletes_(job.operation() == pb::TreeJob::DELETE) {
    std::tie(first_, end_) = part_of(work.files->count());
    if (own.duration() == 0ns) own.expect_ops(end_ - first_);
    if (deletes_ && job.flush()) tree->flush_all();
  }

  void run() override {
    // Over a tree that is changing, one pass has to do.
    bool wraps = !deletes_ && worker.duration() > 0ns;
    now = clock.now();
    for (uint64_t number = first_; number < end_;) {
      Instant began = now;
      if (!await_turn(meter_.ops(), began)) break;
      if (visit(number)) {
        now = clock.now();
        meter_.record(now, now - began, 0);
      } else {
        count_error(began);
        wraps = false;
      }
      if (!worker.running(now)) break;
      if (++number == end_ && wraps) number = first_;
    }
    end_run(meter_.ops(), deletes_);
  }

  void settle() override {
    for (uint64_t number = first_ + meter_.ops(); deletes_ && number < end_; ++number) {
      visit(number);
      worker.show_life();
    }
  }

 private:
  // False for a user's file that had to be skipped.
  bool visit(uint64_t number) {
    work.files->locate(number, file);
    try {
      deletes_ ? tree->unlink(file.path) : tree->stat(file.path);
    } catch (const Error& error) {
      if (!job.has_existing() || !count_skip(error.error_number(), outcome.skips)) throw;
      return false;
    }
    return true;
  }

  Meter& meter_;
  const bool deletes_;
  uint64_t first_ = 0;
  uint64_t end_ = 0;
};

// Lists its part of the directories once. An operation is a file seen.
class FindTask final : public TreeTask {
 public:
  FindTask(TreeWork& shared, Worker& own) : TreeTask(shared, own), meter_(own.add_meter()) {
    job.has_existing() ? take_users_directories() : take_own_directories();
    if (!job.evict_first() || !tree->has_cache()) return;
    // A network file system keeps a listing in its directory's pages.
    for (const std::string& leaf : leaves_) {
      if (tree->open(leaf, Tree::Use::kRead) != 0) continue;
      tree->evict_file();
      tree->close();
      own.show_life();
    }
  }

  void run() override {
    const std::string* leaf = nullptr;
    const Tree::Visit examine = [this, &leaf](std::string_view name, Tree::Entry) {
      const size_t number_at = job.has_existing() ? 0 : name.rfind('.');
      if (name.find("01", number_at) != std::string_view::npos) {
        examine_file(((file.path = *leaf) += '/') += name);
      }
      const Instant began = std::exchange(now, clock.now());
      meter_.record(now, now - began, 0);
    };
    now = clock.now();
    for (const std::string& next : leaves_) {
      leaf = &next;
      if (const int error = tree->list(next, examine); error != 0) {
        if (!may_skip(error)) throw tree->error("list", next, error);
        count_error(now);
      }
      if (!worker.running(now)) return;
    }
    if (meter_.ops() >= expected_) return;
    throw failure(fmt::format(
        "the listings in {} miss files that were made; check the file system and what else uses it",
        tree->name_of(".")));
  }

 private:
  void take_own_directories() {
    const bool one_directory = job.stock().per_directory() == 0;
    const auto [first, end] = part_of(one_directory ? 1 : job.stock().shares_size());
    for (uint64_t share = first; share < end && !job.listed_elsewhere(); ++share) {
      for (std::string& leaf : work.stock->leaves_of(share)) leaves_.push_back(std::move(leaf));
      expected_ += job.stock().shares(static_cast<int>(share)).files();
    }
  }

  void take_users_directories() {
    const auto& own = dynamic_cast<const ExistingFiles&>(*work.files).own_directories();
    const auto [first, end] = part_of(own.size());
    for (uint64_t place = first; place < end; ++place) leaves_.push_back(own[place]);
  }

  bool may_skip(int error) { return job.has_existing() && count_skip(error, outcome.skips); }

  void examine_file(const std::string& path) {
    try {
      tree->stat(path);
    } catch (const Error& error) {
      if (!may_skip(error.error_number())) throw;
    }
  }

  Meter& meter_;
  std::vector<std::string> leaves_;
  uint64_t expected_ = 0;
};

}  // namespace

std::unique_ptr<Task> make_visit_task(TreeWork& work, Worker& worker) {
  if (work.job.operation() == pb::TreeJob::FIND) return std::make_unique<FindTask>(work, worker);
  return std::make_unique<VisitTask>(work, worker);
}

}  // namespace lockstep
