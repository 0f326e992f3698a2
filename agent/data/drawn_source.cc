#include <algorithm>

#include "agent/data/distributions.h"
#include "agent/data/operation_source.h"
#include "common/error.h"
#include "common/file_job.h"

namespace lockstep {
namespace {

SizeMix sizes_of(pb::FileJob::Source source) {
  if (source.sizes().empty()) {
    pb::WeightedSize& only = *source.add_sizes();
    only.set_bytes(source.block());
    only.set_weight(1);
  }
  SizeMix mix(source.sizes());
  if (mix.smallest() == 0 || mix.largest() > source.block()) {
    throw bad_input("every size of a mix must lie between 1 and the job's block");
  }
  return mix;
}

// Draws each operation's size, place and direction afresh.
class DrawnSource final : public OperationSource {
 public:
  DrawnSource(const pb::FileJob& job, uint64_t seed)
      : source_(job.source()),
        seed_(seed),
        size_(job.files().size()),
        files_(files_per_worker(job)),
        sizes_(sizes_of(source_)),
        unit_(source_.alignment() > 0 ? source_.alignment() : sizes_.smallest()),
        places_(((size_ - sizes_.smallest()) / unit_) + 1),
        skew_(source_.skew(), places_ * files_) {}

  void begin_pass(uint64_t pass) override {
    random_ = Random(seed_ + mix_bits(pass));
    left_bytes_ = size_ * files_;
    last_ = {};
  }

  size_t next(std::span<Wanted> batch) override {
    const bool sequential = source_.pattern() == pb::FileJob::SEQUENTIAL;
    const bool mixed = source_.access() == pb::FileJob::MIXED;
    const bool writes = source_.access() == pb::FileJob::WRITE;
    Random random = random_;
    Wanted wanted = last_;
    size_t count = 0;
    for (; count < batch.size() && left_bytes_ > 0; ++count) {
      const auto length = static_cast<uint32_t>(sizes_.size_for(random.word()));
      wanted = sequential ? following(wanted, length) : anywhere(wanted, length, random);
      wanted.kind = write_if(mixed ? random.below(100) >= source_.read_percent() : writes);
      left_bytes_ -= std::min<uint64_t>(left_bytes_, wanted.length);
      batch[count] = wanted;
    }
    random_ = random;
    last_ = wanted;
    return count;
  }

 private:
  // Files that are taken in turn all get the same size in a round, so they end together.
  Wanted following(Wanted last, uint32_t length) const {
    const bool in_turn = !source_.file_by_file();
    if (in_turn && last.length > 0 && last.file + 1U < files_) {
      ++last.file;
      return last;
    }
    Wanted wanted{.offset = last.offset + last.length, .file = in_turn ? uint16_t{0} : last.file};
    if (wanted.offset == size_) wanted = {.offset = 0, .file = ++last.file};
    wanted.length = std::min<uint64_t>(length, size_ - wanted.offset);
    return wanted;
  }

  Wanted anywhere(Wanted last, uint32_t length, Random& random) const {
    const uint64_t place = skew_.draw(random);
    const uint64_t file = files_ == 1 ? 0 : place / places_;
    Wanted wanted{(place - (file * places_)) * unit_, length, static_cast<uint16_t>(file)};
    if (source_.sequential_percent() > 0) {
      const bool goes_on = random.below(100) < source_.sequential_percent();
      const uint64_t end = last.offset + last.length;
      const uint64_t onward = end + length <= size_ ? end : 0;
      wanted.offset = goes_on ? onward : wanted.offset;
      wanted.file = goes_on ? last.file : wanted.file;
    }
    if (wanted.offset + length > size_) [[unlikely]] {
      wanted.offset = (size_ - length) / unit_ * unit_;
    }
    return wanted;
  }

  const pb::FileJob::Source& source_;
  const uint64_t seed_;
  const uint64_t size_;
  const uint64_t files_;
  const SizeMix sizes_;
  const uint64_t unit_;
  // Where an operation can begin, in each file.
  const uint64_t places_;
  const SkewedChoice skew_;

  Random random_{0};
  uint64_t left_bytes_ = 0;
  Wanted last_{};
};

}  // namespace

std::unique_ptr<OperationSource> make_drawn_source(const pb::FileJob& job, uint64_t seed) {
  const pb::FileJob::Pattern pattern = job.source().pattern();
  const bool fits = pattern == pb::FileJob::SEQUENTIAL || pattern == pb::FileJob::RANDOM;
  if (!is_drawn(job.source()) || !fits || job.files().step() > 0) return nullptr;
  return std::make_unique<DrawnSource>(job, seed);
}

}  // namespace lockstep
