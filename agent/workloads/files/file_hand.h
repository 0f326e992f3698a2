#pragma once

#include <memory>

#include "agent/core/buffer.h"
#include "agent/targets/volume/tree.h"
#include "agent/workloads/files/file_list.h"
#include "proto/tree.pb.h"

namespace lockstep {

// Moves the bytes of one file after another, a block at a time. It keeps no time.
class FileHand {
 public:
  FileHand(const pb::TreeJob& job, Tree& tree);

  // The file must last until close(). Writes are of the given generation.
  void open(const TreeFile& file, Tree::Use use, uint32_t generation = 0);
  // For reading. A user's file that cannot be read is counted, and gives false.
  bool open_or_skip(const TreeFile& file, pb::TreeSkips& skips);
  // Leaves only one block to move, chosen by the word.
  void narrow_to_a_block(uint64_t word);

  bool done() const { return at_ >= end_; }
  uint64_t size() const { return end_; }
  // Where the next block begins, and where it ends.
  uint64_t at() const { return at_; }
  uint64_t block_end() const { return std::min(end_, at_ + block_); }
  // Returns how many bytes that was.
  uint64_t move_block();
  void close();

  // The bytes of one block, for the job's largest file.
  static uint64_t buffer_bytes(const pb::TreeJob& job);

 private:
  uint64_t read_block(uint64_t length);
  uint64_t write_block(uint64_t length);

  const pb::TreeJob& job_;
  Tree& tree_;
  const uint64_t block_;
  const Buffer buffer_;
  const TreeFile* file_ = nullptr;
  bool writes_ = false;
  uint32_t generation_ = 0;
  uint64_t at_ = 0;
  uint64_t end_ = 0;
};

}  // namespace lockstep
