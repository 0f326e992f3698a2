#include "agent/workloads/files/tree_task.h"
#include "common/operation_kind.h"

namespace lockstep {
namespace {

// Draws one operation after another on its part of the files, which it leaves in place. What it
// makes, renames and removes are spare entries of its own.
class MixTask final : public TreeTask {
 public:
  MixTask(TreeWork& shared, Worker& own)
      : TreeTask(shared, own),
        choice_({job.weights().begin(), job.weights().end()}),
        part_(part_of(work.files->count())),
        skew_(job.skew(), part_.second - part_.first),
        id_(job.stock().shares(0).id() + own.index()),
        generation_(random.word()) {
    for (size_t kind = 0; kind < meters_.size(); ++kind) {
      if (job.weights(static_cast<int>(kind)) == 0) continue;
      meters_.at(kind) = &own.add_meter(std::string(kOperationNames.at(kind)));
    }
    work.files->locate(part_.first, file);
    home_ = directory_in(file.path);
    other_.reserve(file.path.capacity());
    for (int spare = 0; spare < kFirstSpares; ++spare) {
      if (meter_of(kRename) != nullptr || meter_of(kUnlink) != nullptr) change_spares(kCreate);
      if (meter_of(kRmdir) != nullptr) change_spares(kMkdir);
      own.show_life();
    }
    tree->flush_all();
    if (!job.evict_first() || !tree->has_cache()) return;
    for (uint64_t number = part_.first; number < part_.second; ++number) evict(number);
  }

  void run() override {
    now = clock.now();
    uint64_t done = 0;
    do {
      Instant began = now;
      if (!await_turn(done, began)) break;
      perform(draw(), began);
      ++done;
    } while (worker.running(now));
    end_run(done, true);
  }

  void settle() override {
    for (; files_.first < files_.end; worker.show_life()) change_spares(kUnlink);
    for (; directories_.first < directories_.end; worker.show_life()) change_spares(kRmdir);
    const auto bytes = [&](OperationKind kind) {
      return meter_of(kind) == nullptr ? 0 : meter_of(kind)->bytes();
    };
    outcome.read_bytes = bytes(kRead) + bytes(kRandomRead);
    outcome.written_bytes = bytes(kWrite) + bytes(kRandomWrite);
  }

 private:
  using enum OperationKind;
  static constexpr int kFirstSpares = 32;

  // The numbers of those that are there.
  struct Spares {
    uint64_t first = 0;
    uint64_t end = 0;
  };

  Meter* meter_of(OperationKind kind) const { return meters_.at(static_cast<size_t>(kind)); }

  // Chance may use up the spares, and then one is made instead.
  OperationKind draw() {
    const auto kind = static_cast<OperationKind>(choice_.pick(random.word()));
    if ((kind == kUnlink || kind == kRename) && files_.first == files_.end) return kCreate;
    return kind == kRmdir && directories_.first == directories_.end ? kMkdir : kind;
  }

  void perform(OperationKind kind, Instant began) {
    if (kind < kCreate) work.files->locate(part_.first + skew_.draw(random), file);
    if (kind < kStat) {
      const bool writes = kind == kWrite || kind == kRandomWrite;
      hand.open(file, writes ? Tree::Use::kOverwrite : Tree::Use::kRead, ++generation_);
      if (kind >= kRandomRead) hand.narrow_to_a_block(random.word());
      finish_file(*meter_of(kind), began);
      return;
    }
    kind < kCreate ? look_or_touch(kind) : change_spares(kind);
    now = clock.now();
    meter_of(kind)->record(now, now - began, 0);
  }

  void look_or_touch(OperationKind kind) {
    if (kind == kStat) return tree->stat(file.path);
    if (kind == kAccess) return tree->access(file.path);
    if (kind == kChmod) return tree->chmod(file.path, random.below(2) == 0 ? 0644 : 0744);
    other_ = directory_in(file.path);
    if (const int error = tree->list(other_, [](std::string_view, Tree::Entry) {}); error != 0) {
      throw tree->error("list", other_, error);
    }
  }

  const std::string& spare_name(std::string& path, char kind, uint64_t number) const {
    append_entry_name((path = home_) += '/', kind, id_, number);
    return path;
  }

  void change_spares(OperationKind kind) {
    if (kind == kMkdir) {
      tree->make_directory(spare_name(other_, 'd', directories_.end++));
      return;
    }
    if (kind == kRmdir)
      return tree->remove_directory(spare_name(other_, 'd', directories_.first++));
    if (kind == kUnlink) return tree->unlink(spare_name(other_, 'r', files_.first++));
    spare_name(other_, 'r', files_.end++);
    if (kind == kRename) return tree->rename(spare_name(file.path, 'r', files_.first++), other_);
    tree->expect_bytes(0);
    tree->must_open(other_, Tree::Use::kCreate);
    tree->close();
  }

  const WeightedChoice choice_;
  const std::pair<uint64_t, uint64_t> part_;
  const SkewedChoice skew_;
  const uint32_t id_;
  uint32_t generation_;
  std::array<Meter*, kMixedKinds> meters_{};
  // Where the spares lie.
  std::string home_;
  std::string other_;
  Spares files_;
  Spares directories_;
};

}  // namespace

std::unique_ptr<Task> make_mix_task(TreeWork& work, Worker& worker) {
  return std::make_unique<MixTask>(work, worker);
}

}  // namespace lockstep
