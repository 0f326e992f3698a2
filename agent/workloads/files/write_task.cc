#include "agent/workloads/files/tree_task.h"
#include "common/scratch_names.h"

namespace lockstep {
namespace {

// Makes one share's files in order, and their directories as it comes to them.
class WriteTask final : public TreeTask {
 public:
  WriteTask(TreeWork& shared, Worker& own)
      : TreeTask(shared, own),
        meter_(own.add_meter()),
        share_(job.stock().shares(static_cast<int>(own.index()))),
        made_(share_.made()) {
    const std::string top = work.stock->directory_of(own.index());
    if (job.replace()) empty_out(top, 2);
    tree->make_directory(top);
    directory_.reserve(file.path.capacity());
    directory_ = top;
    if (own.duration() == 0ns) own.expect_ops(share_.files() - made_);
    // Or the flush on the clock would pay for what was dirty before the test.
    if (job.flush()) tree->flush_all();
  }

  void run() override {
    now = clock.now();
    while (made_ < share_.files()) {
      Instant began = now;
      if (!await_turn(meter_.ops(), began)) break;
      create_next();
      cut_short_ = !finish_file(meter_, began);
      if (cut_short_) break;
      ++made_;
      if (!worker.running(now)) break;
    }
    end_run(meter_.ops(), true);
  }

  void settle() override {
    if (cut_short_) tree->unlink(file.path);
    for (; worker.duration() == 0ns && made_ < share_.files(); ++made_) {
      create_next();
      finish_file_off_clock();
    }
    if (job.flush()) tree->flush_all();
    outcome.files = made_;
    outcome.written_bytes = meter_.bytes();
  }

 private:
  void create_next() {
    work.files->locate(work.stock->first_of(worker.index()) + made_, file);
    if (const std::string_view needed = directory_in(file.path); needed != directory_) {
      tree->make_directory(directory_ = needed);
    }
    hand.open(file, Tree::Use::kCreate);
  }

  void empty_out(const std::string& directory, int depth) {
    std::vector<std::string> inner;
    const int error = tree->list(directory, [&](std::string_view name, Tree::Entry entry) {
      if (!is_own_name(name)) return;
      const std::string path = (directory + "/").append(name);
      if (entry == Tree::Entry::kDirectory) inner.push_back(path);
      if (entry == Tree::Entry::kFile) tree->unlink(path);
      worker.show_life();
    });
    if (error != 0 && error != ENOENT) throw tree->error("list", directory, error);
    for (size_t i = 0; i < inner.size() && depth > 1; ++i) empty_out(inner[i], depth - 1);
  }

  Meter& meter_;
  const pb::TreeStock::Share& share_;
  uint64_t made_;
  bool cut_short_ = false;
  // The last that was made.
  std::string directory_;
};

}  // namespace

std::unique_ptr<Task> make_write_task(TreeWork& work, Worker& worker) {
  return std::make_unique<WriteTask>(work, worker);
}

}  // namespace lockstep
