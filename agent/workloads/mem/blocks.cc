#include <algorithm>
#include <cstring>

#include "agent/workloads/kernels/vector_loops.h"
#include "agent/workloads/mem/mem_kernels.h"

namespace lockstep {
namespace {

// A walk over one of the `arrays` that share the job's size.
BlockWalk walk_for(const pb::KernelJob& job, uint64_t arrays) {
  if (job.block() == 0 || job.size() / arrays < job.block()) {
    throw bad_input("the block doesn't fit in the array; raise --size or lower --block");
  }
  return {.block_words = job.block() / sizeof(uint64_t),
          .blocks = job.size() / arrays / job.block(),
          .random = job.test().starts_with("mem.rand")};
}

class BlockKernel : public Kernel {
 protected:
  // Word i of the first array holds i.
  BlockKernel(const KernelSetup& setup, uint64_t arrays)
      : setup_(setup),
        loops_(vector_loops(setup.job.vector_target())),
        walk_(walk_for(setup.job, arrays)),
        length_(walk_.blocks * walk_.block_words),
        buffer_(arrays * length_ * sizeof(uint64_t)),
        words_(elements_of<uint64_t>(buffer_).data()) {
    for_each_index(length_, setup.worker, [&](size_t i) { words_[i] = i; });
    describe_memory(setup);
  }

  KernelSetup setup_;
  const VectorLoops& loops_;
  BlockWalk walk_;
  uint64_t length_;
  Buffer buffer_;
  uint64_t* words_;
  uint64_t blocks_done_ = 0;
};

class BlockReader final : public BlockKernel {
 public:
  explicit BlockReader(const KernelSetup& setup) : BlockKernel(setup, 1) {
    setup.outcome.method["vector_target"] = loops_.name;
  }

  TimedBatch run(uint64_t rounds) override {
    uint64_t sum = 0;
    const Nanos elapsed = time_of([&] { sum = loops_.read_blocks(words_, walk_, rounds); });
    const uint64_t block_sum = walk_.block_words * (walk_.block_words - 1) / 2;
    require_right_answer(sum == rounds * block_sum, setup_.job);
    return {elapsed, rounds, rounds * setup_.job.block()};
  }
};

class BlockWriter final : public BlockKernel {
 public:
  explicit BlockWriter(const KernelSetup& setup)
      : BlockKernel(setup, 1),
        // Streaming stores must be aligned, and pay only for whole cache lines.
        streaming_(setup.job.streaming_stores() && setup.job.block() % 64 == 0) {
    setup.outcome.method["vector_target"] = loops_.name;
    setup.outcome.method["stores"] = streaming_ ? "streaming" : "cached";
  }

  TimedBatch run(uint64_t rounds) override {
    blocks_done_ += rounds;
    return {time_of([&] { loops_.write_blocks(words_, walk_, rounds, streaming_); }), rounds,
            rounds * setup_.job.block()};
  }

  // Walks the same way again, for one lap at most.
  void conclude() override {
    BlockWalk again = walk_for(setup_.job, 1);
    for_each_index(std::min(blocks_done_, again.blocks), setup_.worker, [&](size_t /*block*/) {
      const uint64_t first = again.next();
      const auto stamped = [&](uint64_t word) { return word == ~first; };
      require_right_answer(std::all_of(words_ + first, words_ + first + again.block_words, stamped),
                           setup_.job);
    });
  }

 private:
  bool streaming_;
};

// Like STREAM, it counts the bytes read and the bytes written.
class BlockCopier final : public BlockKernel {
 public:
  explicit BlockCopier(const KernelSetup& setup) : BlockKernel(setup, 2) {
    setup.outcome.method["stores"] = "memcpy";
  }

  TimedBatch run(uint64_t rounds) override {
    const uint64_t block = setup_.job.block();
    blocks_done_ += rounds;
    const Nanos elapsed = time_of([&] {
      for (uint64_t round = 0; round < rounds; ++round) {
        uint64_t* from = words_ + walk_.next();
        std::memcpy(from + length_, from, block);
      }
    });
    return {elapsed, rounds, 2 * rounds * block};
  }

  void conclude() override {
    const uint64_t copied = std::min(blocks_done_, walk_.blocks) * setup_.job.block();
    require_right_answer(std::memcmp(words_, words_ + length_, copied) == 0, setup_.job);
  }
};

// A block of a gibibyte may take longer than picoseconds can count.
double block_resolution_ns(const pb::KernelJob& job) { return job.block() < 65536 ? 1e-3 : 1; }

}  // namespace

std::unique_ptr<Task> make_block_task(const KernelSetup& setup) {
  const double resolution_ns = block_resolution_ns(setup.job);
  if (setup.job.test().ends_with("read")) {
    return in_batches(std::make_unique<BlockReader>(setup), setup, resolution_ns);
  }
  return in_batches(std::make_unique<BlockWriter>(setup), setup, resolution_ns);
}

std::unique_ptr<Task> make_copy_task(const KernelSetup& setup) {
  if (setup.job.block() == 0) return make_stream_task(setup);
  return in_batches(std::make_unique<BlockCopier>(setup), setup, block_resolution_ns(setup.job));
}

}  // namespace lockstep
