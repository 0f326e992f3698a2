#include "agent/workloads/files/file_hand.h"

#include <algorithm>

#include "agent/data/content.h"
#include "agent/data/distributions.h"
#include "agent/workloads/files/existing_files.h"
#include "common/file_job.h"
#include "common/units.h"

namespace lockstep {
namespace {

uint64_t whole_pages(uint64_t bytes) {
  return (bytes + Content::kPageBytes - 1) / Content::kPageBytes * Content::kPageBytes;
}

}  // namespace

uint64_t FileHand::buffer_bytes(const pb::TreeJob& job) {
  uint64_t largest = job.has_existing() ? job.block() : 1;
  for (const pb::WeightedSize& size : job.stock().sizes())
    largest = std::max(largest, size.bytes());
  return whole_pages(std::min(largest, job.block()));
}

FileHand::FileHand(const pb::TreeJob& job, Tree& tree)
    : job_(job), tree_(tree), block_(job.block()), buffer_(buffer_bytes(job)) {}

void FileHand::open(const TreeFile& file, Tree::Use use, uint32_t generation) {
  if (use != Tree::Use::kRead) tree_.expect_bytes(file.size.value_or(0));
  tree_.must_open(file.path, use);
  file_ = &file;
  writes_ = use != Tree::Use::kRead;
  generation_ = generation;
  at_ = 0;
  end_ = file.size.value_or(0);
}

bool FileHand::open_or_skip(const TreeFile& file, pb::TreeSkips& skips) {
  if (file.size) {
    open(file, Tree::Use::kRead);
    return true;
  }
  if (const int error = tree_.open(file.path, Tree::Use::kRead); error != 0) {
    if (count_skip(error, skips)) return false;
    throw tree_.error("open", file.path, error);
  }
  const std::optional<uint64_t> found = tree_.size();
  if (!found) {
    tree_.close();
    skips.set_special(skips.special() + 1);
    return false;
  }
  file_ = &file;
  at_ = 0;
  end_ = *found;
  return true;
}

void FileHand::narrow_to_a_block(uint64_t word) {
  at_ = scale_word(word, (end_ + block_ - 1) / block_) * block_;
  end_ = block_end();
}

uint64_t FileHand::move_block() {
  const uint64_t length = block_end() - at_;
  const uint64_t moved = writes_ ? write_block(length) : read_block(length);
  at_ += moved;
  return moved;
}

uint64_t FileHand::read_block(uint64_t length) {
  const auto room = buffer_.bytes().first(job_.direct() ? whole_pages(length) : length);
  uint64_t got = 0;
  try {
    got = std::min<uint64_t>(tree_.read(room, at_), length);
  } catch (const Error& error) {
    // On a server, a user's file can go while it is open.
    if (file_->size || error.error_number() != ESTALE) throw;
  }
  if (got == 0 && file_->size) {
    throw failure(tree_.name_of(file_->path) +
                  " is shorter than it was written; check the file system and what else uses it");
  }
  if (got == 0 || (job_.direct() && !file_->size && got % 512 != 0)) end_ = at_ + got;
  if (!job_.verify()) return got;
  const Content content(file_->id, 0);
  const auto check = [&](const std::string& name) {
    if (job_.stock().rewritten()) return content.check_any_generation(room.first(got), at_, name);
    content.check(room.first(got), at_, 0, name);
  };
  try {
    check(file_->path);
  } catch (const Error&) {
    // Only now is the whole path worth building.
    check(tree_.name_of(file_->path));
  }
  return got;
}

uint64_t FileHand::write_block(uint64_t length) {
  const auto data = buffer_.bytes().first(length);
  Content(file_->id, 0).fill(data, at_, generation_);
  const uint64_t taken = tree_.write(data, at_);
  if (taken == 0) throw tree_.error("write", file_->path, ENOSPC);
  if (!job_.write_behind() || end_ < kLeastSentBytes) return taken;
  // In whole steps, so that no page is sent and then written to again.
  const uint64_t from = at_ / kMiB * kMiB;
  const uint64_t to = at_ + taken == end_ ? end_ : (at_ + taken) / kMiB * kMiB;
  if (to > from) tree_.start_writing_out(from, to - from);
  return taken;
}

void FileHand::close() {
  if (writes_ && job_.flush_each()) tree_.flush_file();
  if (job_.evict_after()) tree_.evict_file();
  tree_.close();
}

}  // namespace lockstep
