#include <algorithm>

#include "agent/data/block_order.h"
#include "agent/data/operation_source.h"
#include "common/file_job.h"

namespace lockstep {
namespace {

// Blocks of one size, in a pattern's order.
class PatternSource final : public OperationSource {
 public:
  PatternSource(const pb::FileJob& job, uint64_t seed)
      : source_(job.source()),
        size_(job.files().size()),
        step_(std::max(job.files().step(), source_.block())),
        files_(files_per_worker(job)),
        blocks_(((size_ - 1) / source_.block()) + 1),
        order_(source_.pattern(), blocks_ * files_, source_.stride(), seed) {}

  void begin_pass(uint64_t pass) override { order_.begin_pass(pass); }

  size_t next(std::span<Wanted> batch) override {
    const uint64_t block_bytes = source_.block();
    const bool mixed = source_.access() == pb::FileJob::MIXED;
    const bool writes = source_.access() == pb::FileJob::WRITE;
    if (files_ == 1 && !mixed) {
      if (source_.pattern() == pb::FileJob::SEQUENTIAL) return next_in_a_row(batch, writes);
      if (source_.pattern() == pb::FileJob::RANDOM && size_ % block_bytes == 0) {
        return next_at_random(batch, writes);
      }
    }
    // A copy that the compiler can keep in registers.
    BlockOrder order = order_;
    size_t count = 0;
    for (; count < batch.size() && !order.done(); ++count) {
      const uint64_t number = order.next();
      const auto [file, block] = place_of(number);
      batch[count] = {
          .offset = block * step_,
          .length = static_cast<uint32_t>(std::min(block_bytes, size_ - (block * block_bytes))),
          .file = static_cast<uint16_t>(file),
          .kind = write_if(mixed ? is_written(number) : writes)};
    }
    order_ = order;
    return count;
  }

 private:
  // The commonest case, at a third of the cost.
  size_t next_in_a_row(std::span<Wanted> batch, bool writes) {
    const auto [first, count] = order_.next_run(batch.size());
    const uint64_t step = step_;
    const auto length = static_cast<uint32_t>(source_.block());
    for (size_t i = 0; i < count; ++i) batch[i] = {(first + i) * step, length, 0, write_if(writes)};
    if (count > 0 && order_.done()) batch[count - 1].length = size_ - ((blocks_ - 1) * length);
    return count;
  }

  size_t next_at_random(std::span<Wanted> batch, bool writes) {
    const uint64_t step = step_;
    const auto length = static_cast<uint32_t>(source_.block());
    return order_.next_shuffled(batch.size(), [=](size_t i, uint64_t block) {
      batch[i] = {block * step, length, 0, write_if(writes)};
    });
  }

  std::pair<uint64_t, uint64_t> place_of(uint64_t number) const {
    if (files_ == 1) return {0, number};
    if (source_.file_by_file()) return {number / blocks_, number % blocks_};
    return {number % files_, number / files_};
  }

  // A block is read in every pass or written in every pass, so its content is known.
  bool is_written(uint64_t number) const {
    // Multiples of the golden ratio spread evenly, so even a small file gets the share asked for.
    const uint64_t fraction = (source_.seed() + number) * 0x9e3779b97f4a7c15;
    return ((fraction >> 32) * 100) >> 32 >= source_.read_percent();
  }

  const pb::FileJob::Source& source_;
  const uint64_t size_;
  const uint64_t step_;
  const uint64_t files_;
  // In each file.
  const uint64_t blocks_;
  BlockOrder order_;
};

}  // namespace

std::unique_ptr<OperationSource> make_pattern_source(const pb::FileJob& job, uint64_t seed) {
  if (is_drawn(job.source())) return nullptr;
  return std::make_unique<PatternSource>(job, seed);
}

}  // namespace lockstep
