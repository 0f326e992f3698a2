#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "agent/data/block_order.h"
#include "agent/data/distributions.h"
#include "agent/data/operation_source.h"
#include "common/engines.h"
#include "common/error.h"
#include "common/limits.h"

namespace lockstep {
namespace {

class WalkSource final : public OperationSource {
 public:
  WalkSource(const pb::FileJob& job, uint64_t seed)
      : source_(job.source()),
        walk_(source_.walk()),
        seed_(seed),
        sizes_{SizeMix(walk_.read_sizes()), SizeMix(walk_.write_sizes())},
        least_{sizes_[0].smallest(), sizes_[1].smallest()},
        unit_(source_.alignment() > 0 ? source_.alignment() : std::min(least_[0], least_[1])),
        one_size_(unit_ == least_[0] && unit_ == least_[1] && largest() == unit_),
        read_below_(static_cast<uint64_t>(walk_.read_share() * 0x1p32)),
        order_(choose_order()) {
    check(job);
    for (const uint64_t size : job.files().sizes()) {
      File& file = files_.emplace_back(File{.size = size});
      total_bytes_ += size;
      if (order_ == Order::kShuffled) {
        file.shuffle.emplace(pb::FileJob::RANDOM, size / unit_, 1, seed + files_.size());
      } else if (source_.has_skew() && walk_.zone_range() == 0) {
        const uint64_t places = ((size - std::min(least_[0], least_[1])) / unit_) + 1;
        file.skew = &skews_.try_emplace(places, source_.skew(), places).first->second;
      }
    }
    open_.reserve(files_.size());
  }

  void begin_pass(uint64_t pass) override {
    if (pass == 0) bytes_ = rounds_ = 0;
    random_ = Random(seed_ + mix_bits(pass));
    left_ops_ = walk_.pass_ops() > 0 ? walk_.pass_ops() : UINT64_MAX;
    // What one pass does beyond its amount, the next does less.
    until_bytes_ = walk_.pass_bytes() > 0 && walk_.pass_bytes() != total_bytes_
                       ? std::min(bytes_ + walk_.pass_bytes(), (pass + 1) * walk_.pass_bytes())
                       : bytes_ + total_bytes_;
    const bool files_finish =
        order_ != Order::kDrawn && walk_.skip() == 0 && walk_.zone_range() == 0;
    if (walk_.endless() || (walk_.passes() == 0 && walk_.pass_bytes() == 0 && files_finish)) {
      until_bytes_ = UINT64_MAX;
    }
    rewind();
  }

  size_t next(std::span<Wanted> batch) override {
    const bool reads_back = !walk_.read_back_ops().empty();
    size_t count = 0;
    while (count < batch.size() && bytes_ < until_bytes_ && left_ops_ > 0) {
      if (open_.empty() && !goes_round_again()) break;
      if (open_.empty()) rewind();
      Wanted wanted{.file = choose_file(), .kind = write_if(chooses_write())};
      wanted.length =
          one_size_ ? unit_ : sizes_.at(static_cast<size_t>(wanted.kind)).size_for(random_.word());
      if (!place(files_[wanted.file], wanted)) {
        finish_file();
        continue;
      }
      bytes_ += wanted.length;
      --left_ops_;
      if (!reads_back || std::exchange(wanted.kind, OperationKind::kRead) == OperationKind::kWrite)
        batch[count++] = wanted;
    }
    return count;
  }

 private:
  enum class Order : uint8_t { kSequential, kShuffled, kDrawn };

  struct File {
    uint64_t size = 0;
    // Where the next read, and the next write, would follow on.
    std::array<int64_t, 2> onward{};
    uint64_t moved = 0;
    uint64_t zone_start = 0;
    uint64_t moved_in_zone = 0;
    std::optional<BlockOrder> shuffle;
    const SkewedChoice* skew = nullptr;
  };

  uint64_t largest() const { return std::max(sizes_[0].largest(), sizes_[1].largest()); }

  Order choose_order() const {
    if (source_.pattern() == pb::FileJob::SEQUENTIAL || source_.sequential_percent() >= 100) {
      return Order::kSequential;
    }
    const bool plain = one_size_ && !source_.has_skew() && source_.sequential_percent() == 0 &&
                       walk_.run_length() <= 1 && walk_.zone_range() == 0;
    return plain ? Order::kShuffled : Order::kDrawn;
  }

  void check(const pb::FileJob& job) const {
    const uint64_t needed = std::max(least_[0], least_[1]);
    const bool needs_no_buffer =
        !job.engine().name().empty() && engine_abilities(job.engine().name()).only_space;
    const uint64_t most = needs_no_buffer ? UINT32_MAX : source_.block();
    const auto fits = [&](uint64_t size) { return size >= needed && size <= job.files().size(); };
    const bool sound =
        std::min(least_[0], least_[1]) > 0 && largest() <= most && !job.files().sizes().empty() &&
        std::ranges::all_of(job.files().sizes(), fits) &&
        (walk_.zone_range() == 0 || walk_.zone_range() >= needed) &&
        std::max(walk_.zone_range(), walk_.zone_skip()) <= kMaxFileBytes &&
        walk_.skip() <= int64_t{kMaxFileBytes} && walk_.skip() >= -int64_t{kMaxFileBytes} &&
        // The walk must not write where the job says that it only reads.
        (source_.access() != pb::FileJob::READ || walk_.read_share() == 1 ||
         !walk_.read_back_ops().empty()) &&
        (walk_.read_share() < 1 || walk_.read_back_ops().empty() || walk_.passes() == 1);
    if (!sound) throw unsound_order("a walk that does not fit its files");
  }

  void rewind() {
    for (File& file : files_) {
      file.onward = {};
      file.moved = file.zone_start = file.moved_in_zone = 0;
      if (file.shuffle) file.shuffle->begin_pass(rounds_);
    }
    ++rounds_;
    const size_t at_once = walk_.open_files() > 0 ? walk_.open_files() : files_.size();
    open_.clear();
    for (joined_ = 0; joined_ < std::min(at_once, files_.size());) open_.push_back(joined_++);
    turn_ = open_.size() - 1;
    left_in_turn_ = 0;
  }

  bool goes_round_again() const {
    return walk_.endless() ||
           (walk_.pass_bytes() > total_bytes_ && until_bytes_ - bytes_ >= least_[0]);
  }

  bool chooses_write() {
    if (read_below_ == 0 || read_below_ >> 32 != 0) return read_below_ == 0;
    return random_.word() >> 32 >= read_below_;
  }

  uint16_t choose_file() {
    if (open_.size() == 1) return open_[turn_ = 0];
    if (left_in_turn_ == 0) {
      turn_ = walk_.random_file() ? random_.below(open_.size()) : (turn_ + 1) % open_.size();
      left_in_turn_ = std::max<uint64_t>(walk_.file_run(), 1);
    }
    --left_in_turn_;
    return open_[turn_];
  }

  void finish_file() {
    if (joined_ < files_.size()) {
      open_[turn_] = joined_++;
    } else {
      open_.erase(open_.begin() + static_cast<ptrdiff_t>(turn_));
    }
    turn_ = turn_ > 0 ? turn_ - 1 : std::max<size_t>(open_.size(), 1) - 1;
    left_in_turn_ = 0;
  }

  // Sets the offset, and may shorten the length. False once the file is finished.
  bool place(File& file, Wanted& wanted) {
    if (order_ == Order::kShuffled) {
      if (file.shuffle->done()) return false;
      wanted.offset = file.shuffle->next() * unit_;
      return true;
    }
    // A file that is never finished by its order must still make way for those that wait.
    const bool others_wait = walk_.open_files() > 0 && walk_.open_files() < files_.size();
    if (others_wait && file.moved >= file.size) return false;
    const uint64_t end = walk_.zone_range() > 0 ? enter_zone(file) : file.size;
    int64_t& onward = file.onward.at(static_cast<size_t>(wanted.kind));
    const uint64_t least = least_.at(static_cast<size_t>(wanted.kind));
    if (order_ == Order::kDrawn && jumps()) {
      onward = static_cast<int64_t>(draw_offset(file, end, wanted.length));
    } else if (std::cmp_less(onward, file.zone_start)) {
      onward = static_cast<int64_t>(end - least - ((end - file.zone_start) % least));
    } else if (onward + least > end) {
      const bool wraps = order_ == Order::kDrawn || walk_.zone_range() > 0 ||
                         (walk_.skip() != 0 && std::cmp_greater_equal(onward, end));
      if (!wraps) return false;
      onward = static_cast<int64_t>(file.zone_start);
    }
    wanted.offset = onward;
    if (wanted.offset + wanted.length > end) wanted.length = (end - wanted.offset) / least * least;
    onward += wanted.length + walk_.skip();
    file.moved += wanted.length;
    file.moved_in_zone += wanted.length;
    return true;
  }

  // Returns the end of the zone.
  uint64_t enter_zone(File& file) const {
    if (file.moved_in_zone >= std::max<uint64_t>(walk_.zone_bytes(), 1)) {
      file.zone_start += walk_.zone_range() + walk_.zone_skip();
      if (file.zone_start + std::max(least_[0], least_[1]) > file.size) file.zone_start = 0;
      file.moved_in_zone = 0;
      file.onward.fill(static_cast<int64_t>(file.zone_start));
    }
    return std::min(file.size, file.zone_start + walk_.zone_range());
  }

  bool jumps() {
    if (walk_.run_length() > 1 && (UINT64_MAX - left_ops_) % walk_.run_length() != 0) return false;
    return source_.sequential_percent() == 0 || random_.below(100) >= source_.sequential_percent();
  }

  uint64_t draw_offset(const File& file, uint64_t end, uint64_t length) {
    const uint64_t span = end - file.zone_start;
    const uint64_t last = (span - std::min(span, length)) / unit_;
    const uint64_t place =
        file.skew != nullptr ? std::min(file.skew->draw(random_), last) : random_.below(last + 1);
    return file.zone_start + (place * unit_);
  }

  const pb::FileJob::Source& source_;
  const pb::Walk& walk_;
  const uint64_t seed_;
  // For reads and for writes.
  const std::array<SizeMix, 2> sizes_;
  const std::array<uint64_t, 2> least_;
  const uint64_t unit_;
  const bool one_size_;
  const uint64_t read_below_;
  const Order order_;
  // By the number of places in a file.
  std::map<uint64_t, SkewedChoice> skews_;
  std::vector<File> files_;
  uint64_t total_bytes_ = 0;

  Random random_{0};
  std::vector<uint16_t> open_;
  size_t joined_ = 0;
  size_t turn_ = 0;
  uint64_t left_in_turn_ = 0;
  uint64_t rounds_ = 0;
  uint64_t bytes_ = 0;
  uint64_t until_bytes_ = 0;
  uint64_t left_ops_ = 0;
};

}  // namespace

std::unique_ptr<OperationSource> make_walk_source(const pb::FileJob& job, uint64_t seed) {
  if (!job.source().has_walk()) return nullptr;
  const double share = job.source().walk().read_share();
  if (std::isnan(share) || share < 0 || share > 1) throw bad_input("a share must be from 0 to 1");
  return std::make_unique<WalkSource>(job, seed);
}

}  // namespace lockstep
