#include "agent/workloads/replay/replay_copy.h"

#include <fmt/format.h>

#include "agent/core/buffer.h"
#include "agent/core/loop_clock.h"
#include "agent/data/content.h"
#include "common/random.h"
#include "common/scratch_names.h"
#include "common/units.h"

namespace lockstep {
namespace {

// Shorter think times are added up, since a sleep of their length would mostly be its own cost.
constexpr Nanos kShortestSleep = 150us;
constexpr Nanos kLongestSleep = 100ms;
constexpr uint32_t kFileKinds = (1U << static_cast<unsigned>(CallKind::kAwait)) - 1;

}  // namespace

class ReplayCopy::Strand {
 public:
  Strand(ReplayCopy& copy, uint32_t number, std::unique_ptr<Tree> tree)
      : copy_(copy),
        tree_(std::move(tree)),
        calls_(copy.script_, number),
        buffer_(std::max(copy.job_.outline().strands(static_cast<int>(number)).buffer_bytes(),
                         4 * kKiB)),
        content_(mix_bits(copy.job_.seed() + (copy.worker_.index() << 16) + number), 0) {}

  Tree& tree() const { return *tree_; }

  void run() {
    if (copy_.is_stopped_) return;
    due_ = copy_.worker_.started_at();
    now_ = clock_.now();
    while (std::optional<FileCall> call = calls_.next()) {
      if (copy_.is_stopped_.load(std::memory_order_relaxed) || !copy_.worker_.running(now_))
        throw Stopped();
      if (call->at_ns > 0) delay(Nanos(call->at_ns));
      if (call->kind == CallKind::kAwait) {
        await(*copy_.strands_.at(call->subject - 1), call->value);
        continue;
      }
      if (call->touches_files() &&
          (copy_.job_.stage() != pb::ReplayJob::WARM || make_warming(*call))) {
        const Instant began = now_;
        const uint64_t bytes = perform(*call);
        copy_.count(call->kind, began, now_ = clock_.now(), bytes);
      }
      publish();
    }
  }

  void wake_waiters() { advanced_.notify_all(); }

  Nanos thinking{0};
  Nanos latest{0};

 private:
  void delay(Nanos span) {
    if (copy_.job_.outline().keeps_timetable()) {
      due_ += span;
      latest = std::max(latest, now_ - due_);
      if (due_ - now_ >= kShortestSleep) sleep_until(due_);
      return;
    }
    owed_ += span;
    if (owed_ < kShortestSleep) return;
    const Instant began = now_;
    sleep_until(began + owed_);
    owed_ -= now_ - began;
  }

  void sleep_until(Instant wake_at) {
    const Instant began = now_;
    std::unique_lock lock(copy_.mutex_);
    for (; now_ < wake_at; now_ = clock_.now()) {
      if (copy_.is_stopped_ || !copy_.worker_.running(now_)) throw Stopped();
      copy_.worker_.show_life();
      copy_.stopping_.wait_until(lock, std::min(wake_at, now_ + kLongestSleep));
    }
    thinking += now_ - began;
  }

  // Think time that is still owed passes while this waits.
  void await(Strand& other, uint64_t calls) {
    if (other.done_ >= calls) return;
    std::unique_lock lock(copy_.mutex_);
    other.advanced_.wait(lock, [&] {
      other.wanted_ = std::min(other.wanted_.load(), calls);
      return other.done_ >= calls || copy_.is_stopped_;
    });
    if (copy_.is_stopped_) throw Stopped();
    const Instant began = std::exchange(now_, clock_.now());
    if (owed_ > 0ns) owed_ = std::max(owed_ - (now_ - began), 0ns);
  }

  void publish() {
    if (copy_.threads_.empty() || ++done_ < wanted_) return;
    const std::scoped_lock lock(copy_.mutex_);
    wanted_ = UINT64_MAX;
    advanced_.notify_all();
  }

  // Turns a call that builds a file into one that reads it. False for one that has no such form.
  static bool make_warming(FileCall& call) {
    if (call.kind == CallKind::kWrite)
      call = {.kind = CallKind::kRead,
              .offset = call.offset,
              .length = call.length,
              .value = call.length};
    if (call.kind == CallKind::kOpen) call.value = open_flag::kRead;
    return call.kind == CallKind::kRead || call.kind == CallKind::kOpen ||
           call.kind == CallKind::kClose;
  }

  ProgramFile& held(uint64_t handle) const {
    if (const auto& file = copy_.files_.at(handle)) return *file;
    throw unsound_order("a script that uses a file which is not open");
  }

  uint64_t perform(const FileCall& call) {
    if (call.kind == CallKind::kSync) {
      tree_->flush_all();
      return 0;
    }
    if (call.kind == CallKind::kOpen || call.row().fields[0] == 'p') {
      perform_on_path(call);
      return 0;
    }
    if (call.kind == CallKind::kRead || call.kind == CallKind::kWrite ||
        call.kind == CallKind::kCopy)
      return transfer(call);
    perform_on_file(call, {}, nullptr);
    if (call.kind == CallKind::kClose) close(call.subject);
    return 0;
  }

  void close(uint64_t handle) {
    copy_.files_[handle].reset();
    if (tree_->keeps_removed_files()) return;
    if (const auto hidden = copy_.open_files_.note_close(handle)) tree_->unlink(*hidden);
  }

  // False if the file is not open, or outlives its name here anyway.
  bool hide_if_open(uint64_t path, const std::string& name) {
    const auto hidden = tree_->keeps_removed_files() ? std::nullopt : copy_.open_files_.hide(path);
    if (hidden) tree_->rename(name, *hidden);
    return hidden.has_value();
  }

  void rename(const FileCall& call, const std::string& from) {
    const std::string& to = copy_.script_.name_of(call.object, other_path_);
    if (call.object != call.subject) hide_if_open(call.object, to);
    tree_->rename(from, to);
    if (!tree_->keeps_removed_files()) copy_.open_files_.note_rename(call.subject, call.object);
  }

  uint64_t perform_on_file(const FileCall& call, std::span<std::byte> data, ProgramFile* sink) {
    const int64_t result = held(call.subject).perform(*tree_, call, data, sink);
    if (result >= 0) [[likely]]
      return result;
    throw tree_->error(call.row().name,
                       copy_.script_.name_of(copy_.file_paths_[call.subject], path_),
                       static_cast<int>(-result));
  }

  uint64_t transfer(FileCall call) {
    const bool copies = call.kind == CallKind::kCopy;
    const uint64_t asked = call.kind == CallKind::kRead ? call.value : call.length;
    uint64_t moved = 0;
    for (uint64_t part = 1; part > 0;) {
      const auto data = buffer_.bytes().first(std::min(asked - moved, buffer_.bytes().size()));
      // Each write has data that no other has, as storage may store like data once.
      if (call.kind == CallKind::kWrite) {
        content_.fill(data, pages_written_ * Content::kPageBytes, 0);
        pages_written_ += 1 + (data.size() / Content::kPageBytes);
      }
      part = perform_on_file(call, data, copies ? &held(call.object) : nullptr);
      moved += part;
      if (moved >= call.length) break;
      call.offset += part;
      if (copies) call.value += part;
      copy_.worker_.show_life();
    }
    return moved;
  }

  void perform_on_path(const FileCall& call) {
    if (const uint64_t changes = copy_.directory_changes_;
        std::exchange(directory_changes_, changes) != changes)
      tree_->forget_directories();
    const std::string& path =
        copy_.script_.name_of(call.kind == CallKind::kOpen ? call.object : call.subject, path_);
    const int number = call_tree(call, path);
    if (number == EOPNOTSUPP && call.kind != CallKind::kLink)
      throw bad_input("a replay over nfs:// needs version 3; drop version=4, or mount the export");
    if (number != 0 && call.kind != CallKind::kMiss)
      throw tree_->error(call.row().name, path, number);
  }

  // Returns 0 or an errno.
  int call_tree(const FileCall& call, const std::string& path) {
    switch (call.kind) {
      case CallKind::kOpen:
        copy_.file_paths_.at(call.subject) = call.object;
        if (!tree_->keeps_removed_files() && (call.value & open_flag::kDirectory) == 0)
          copy_.open_files_.note_open(call.subject, call.object);
        return tree_->hold(path, call.value, copy_.files_[call.subject]);
      case CallKind::kSetattr:
        return tree_->touch(path);
      case CallKind::kMkdir:
        return tree_->make_directory(path) ? 0 : EEXIST;
      case CallKind::kRmdir:
        tree_->remove_directory(path);
        ++copy_.directory_changes_;
        return 0;
      case CallKind::kUnlink:
        if (!hide_if_open(call.subject, path)) tree_->unlink(path);
        return 0;
      case CallKind::kRename:
        rename(call, path);
        if (call.value != static_cast<uint64_t>(FileType::kFile)) ++copy_.directory_changes_;
        return 0;
      case CallKind::kLink:
        return tree_->link(path, copy_.script_.name_of(call.object, other_path_));
      case CallKind::kSymlink:
        // A real link could lead out of the directory, and an empty file costs as much.
        tree_->must_open(path, Tree::Use::kCreate);
        tree_->close();
        return 0;
      default:
        return tree_->look_at(path);
    }
  }

  ReplayCopy& copy_;
  const std::unique_ptr<Tree> tree_;
  KeptScript::Reader calls_;
  Buffer buffer_;
  const Content content_;
  LoopClock clock_;
  Instant now_;
  Instant due_;
  // Think time that is yet to be slept, or less than 0 after a sleep that ran over.
  Nanos owed_{0};
  uint64_t pages_written_ = 0;
  uint64_t directory_changes_ = 0;
  std::string path_;
  std::string other_path_;
  // Its calls so far, and the fewest that another strand waits for.
  std::atomic<uint64_t> done_ = 0;
  std::atomic<uint64_t> wanted_ = UINT64_MAX;
  std::condition_variable advanced_;
};

ReplayCopy::ReplayCopy(const pb::ReplayJob& job, const KeptScript& script, Volume& volume,
                       Worker& worker, pb::ReplayDetail& detail)
    : job_(job),
      script_(script),
      worker_(worker),
      detail_(detail),
      files_(job.outline().handles()),
      file_paths_(files_.size()) {
  const std::string directory = fmt::format("{}directories.{}", kOwnPrefix, worker.index());
  const bool replays = job.stage() == pb::ReplayJob::REPLAY;
  uint32_t kinds = replays ? 0 : 1U << static_cast<unsigned>(CallKind::kRead);
  for (int number = replays ? 1 : 0; number < (replays ? job.outline().strands_size() : 1);
       ++number) {
    const uint32_t own_kinds = job.outline().strands(number).kinds();
    kinds |= own_kinds;
    std::unique_ptr<Tree> tree;
    if ((own_kinds & kFileKinds) != 0 || strands_.empty()) {
      tree = volume.open_tree(job.scratch(), false);
      if (job.stage() == pb::ReplayJob::BUILD) tree->make_directory(directory);
      tree->enter(directory);
    }
    strands_.push_back(std::make_unique<Strand>(*this, number, std::move(tree)));
    worker.show_life();
  }
  worker.shorten_logs();
  std::map<std::string_view, Meter*> lanes;
  for (size_t kind = 0; kind < kCallRows.size(); ++kind) {
    const std::string_view lane = kCallRows.at(kind).lane;
    if ((kinds >> kind & 1) == 0 || lane.empty()) continue;
    if (!lanes.contains(lane)) lanes[lane] = &worker.add_meter(std::string(lane));
    meters_.at(kind) = lanes[lane];
  }
}

ReplayCopy::~ReplayCopy() {
  stop();
  for (std::thread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
}

void ReplayCopy::start_threads() {
  for (size_t number = 1; number < strands_.size(); ++number) {
    threads_.emplace_back([this, number] {
      has_begun_.wait(false);
      run_strand(*strands_[number]);
    });
  }
}

void ReplayCopy::run() {
  has_begun_ = true;
  has_begun_.notify_all();
  run_strand(*strands_[0]);
  for (std::thread& thread : threads_) thread.join();
  if (failure_) std::rethrow_exception(failure_);
  detail_.set_is_cut_short(is_stopped_);
  for (const auto& strand : strands_) {
    detail_.set_thinking_ns(detail_.thinking_ns() + strand->thinking.count());
    detail_.set_latest_ns(std::max<uint64_t>(detail_.latest_ns(), strand->latest.count()));
  }
  if (job_.stage() != pb::ReplayJob::BUILD) return;
  // Or the replay would wait for these writes, and for the removal of an earlier copy.
  worker_.begin_flush();
  strands_[0]->tree().flush_all();
}

void ReplayCopy::run_strand(Strand& strand) {
  try {
    strand.run();
  } catch (const Stopped&) {
    stop();
  } catch (...) {
    {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    stop();
  }
}

void ReplayCopy::stop() {
  const std::scoped_lock lock(mutex_);
  is_stopped_ = has_begun_ = true;
  has_begun_.notify_all();
  stopping_.notify_all();
  for (const auto& strand : strands_) strand->wake_waiters();
}

void ReplayCopy::count(CallKind kind, Instant began, Instant ended, uint64_t bytes) {
  std::unique_lock lock(mutex_, std::defer_lock);
  if (!threads_.empty()) lock.lock();
  Meter* meter = meters_.at(static_cast<size_t>(kind));
  if (meter == nullptr) throw unsound_order("a script with a call that its outline lacks");
  meter->record(counted_at_ = std::max(counted_at_, ended), ended - began, bytes);
}

}  // namespace lockstep
