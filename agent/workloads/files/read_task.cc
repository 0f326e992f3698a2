#include "agent/workloads/files/tree_task.h"

namespace lockstep {
namespace {

constexpr uint64_t kSkipsToGiveUp = 1000;

// Reads whole files, by itself or for a Feed.
class ReadTask final : public TreeTask {
 public:
  ReadTask(TreeWork& shared, Worker& own) : TreeTask(shared, own), meter_(own.add_meter()) {
    const bool wraps = own.duration() > 0ns;
    std::call_once(work.order_made, [&] { work.order.emplace(job, work.files->count(), wraps); });
    const auto [first, end] = part_of(work.order->pass_length());
    if (!wraps) own.expect_ops(end - first);
    if (!job.evict_first() || !tree->has_cache()) return;
    // The advice skips dirty pages.
    tree->flush_all();
    const bool all = work.order->pass_length() == work.files->count();
    for (uint64_t turn = first; turn < end; ++turn) evict(all ? turn : work.order->file_at(turn));
  }

  void run() override {
    now = clock.now();
    do {
      Instant began = now;
      if (!await_turn(paced_count(), began)) break;
      const std::optional<FileOrder::Turn> turn = work.order->take(random);
      if (!turn) break;
      work.files->locate(turn->file, file);
      if (open_unless_skipped(*turn)) {
        cut_short_ = !(work.feed ? feed_file(began) : finish_file(meter_, began));
      } else {
        count_error(began);
        // Every file that this worker has tried for several passes was unreadable.
        if (++skipped_in_a_row_ > kSkipsToGiveUp + (4 * work.files->count())) break;
      }
      work.order->give_back(turn->file);
    } while (worker.running(now));
    end_run(paced_count(), false);
    outcome.started_at = worker.started_at();
    outcome.ended_at = clock.now();
  }

  void settle() override {
    outcome.read_bytes = meter_.bytes();
    // What the stonewall left unread is checked too.
    if (!job.verify() || worker.duration() > 0ns) return;
    if (cut_short_) check_off_clock();
    while (const auto turn = work.order->take(random)) {
      work.files->locate(turn->file, file);
      check_off_clock();
    }
  }

 private:
  uint64_t paced_count() const {
    return job.paced_bytes() > 0 ? meter_.bytes() / job.paced_bytes() : meter_.ops();
  }

  // Each file is counted as skipped once, however often its turn comes.
  bool open_unless_skipped(const FileOrder::Turn& turn) {
    if (hand.open_or_skip(file, skip_)) {
      skipped_in_a_row_ = 0;
      return true;
    }
    if (skip_.gone() > 0 ? work.order->note_gone(turn.file) : turn.first_pass) {
      outcome.skips.set_gone(outcome.skips.gone() + skip_.gone());
      outcome.skips.set_special(outcome.skips.special() + skip_.special());
      outcome.skips.set_unreadable(outcome.skips.unreadable() + skip_.unreadable());
    }
    skip_.Clear();
    return false;
  }

  void check_off_clock() {
    hand.open(file, Tree::Use::kRead);
    finish_file_off_clock();
  }

  // A file's samples lie evenly through it. Its latency leaves out the waits for room.
  bool feed_file(Instant began) {
    const uint64_t samples = job.training().samples_per_file();
    const auto samples_before = [&](uint64_t offset) {
      if (offset >= hand.size()) return samples;
      return static_cast<uint64_t>(static_cast<__uint128_t>(offset) * samples / hand.size());
    };
    uint64_t reserved = 0;
    uint64_t delivered = 0;
    do {
      const uint64_t touched = std::min(samples_before(hand.block_end()) + 1, samples);
      if (touched > reserved && !await_room(touched - reserved, began)) break;
      reserved = std::max(reserved, touched);
      if (!hand.done()) meter_.count(0, hand.move_block());
      now = clock.now();
      meter_.mark(now);
      const uint64_t whole = std::min(samples_before(hand.at()), reserved);
      if (whole > delivered) work.feed->deliver(whole - delivered, now);
      delivered = whole;
    } while (!hand.done() && worker.running(now));
    hand.close();
    if (!hand.done() || delivered == 0) return false;
    now = clock.now();
    meter_.record(now, now - began, 0);
    return true;
  }

  bool await_room(uint64_t samples, Instant& began) {
    while (const std::optional<Instant> again = work.feed->reserve(samples, now)) {
      const Instant before = clock.now();
      const bool goes_on = worker.sleep_until(*again);
      now = std::max(clock.now(), goes_on ? *again : before);
      began += clock.now() - before;
      if (!goes_on) return false;
    }
    return true;
  }

  Meter& meter_;
  bool cut_short_ = false;
  pb::TreeSkips skip_;
  uint64_t skipped_in_a_row_ = 0;
};

}  // namespace

std::unique_ptr<Task> make_read_task(TreeWork& work, Worker& worker) {
  return std::make_unique<ReadTask>(work, worker);
}

}  // namespace lockstep
