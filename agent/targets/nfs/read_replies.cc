#include "agent/targets/nfs/read_replies.h"

#include <arpa/inet.h>
#include <algorithm>
#include <cerrno>
#include <cstring>

#include "agent/targets/nfs/raw_calls.h"

namespace lockstep {
namespace {

constexpr size_t kLongestVerifier = 400;
constexpr size_t kAttributeBytes = 84;

}  // namespace

uint32_t ReadReplies::word_at(size_t offset) const {
  uint32_t word = 0;
  std::memcpy(&word, &header_.at(offset), sizeof word);
  return ntohl(word);
}

size_t ReadReplies::measure_header() {
  // The call's number, the kind of message, whether it was accepted, and the verifier's kind and
  // length.
  size_t length = 20;
  const auto ends_with = [&](int status) {
    status_ = status;
    return length;
  };
  const auto has_next = [&](size_t bytes) { return header_bytes_ >= (length += bytes); };
  if (header_bytes_ < length) return length;
  if (word_at(8) != 0) return ends_with(-EACCES);
  if (word_at(16) > kLongestVerifier) return ends_with(-EPROTO);
  if (!has_next(((size_t{word_at(16)} + 3) / 4 * 4) + 4)) return length;
  if (word_at(length - 4) != 0) return ends_with(-EIO);
  if (!has_next(4)) return length;
  if (const uint32_t status = word_at(length - 4); status != NFS3_OK)
    return ends_with(nfsstat3_to_errno(static_cast<int>(status)));
  if (!has_next(4)) return length;
  // The file's attributes may follow. Then come a count, an end-of-file flag and the data's length.
  if (!has_next((word_at(length - 4) != 0 ? kAttributeBytes : 0) + 12)) return length;
  return ends_with(word_at(length - 4) > INT32_MAX ? -EPROTO
                                                   : static_cast<int>(word_at(length - 4)));
}

void ReadReplies::find_call() {
  const auto call = std::ranges::find(awaited_, word_at(0), &Call::xid);
  if (call == awaited_.end()) return;
  call_ = *call;
  awaited_.erase(call);
}

size_t ReadReplies::take_header(std::span<const std::byte> bytes) {
  const size_t count = std::min(bytes.size(), measure_header() - header_bytes_);
  std::memcpy(&header_.at(header_bytes_), bytes.data(), count);
  header_bytes_ += count;
  measure_header();
  if (!status_) return count;
  find_call();
  if (!call_) return count;
  if (std::cmp_greater(*status_, call_->length)) status_ = -EPROTO;
  data_left_ = std::max(*status_, 0);
  return count;
}

void ReadReplies::take(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    if (fragment_left_ == 0) {
      mark_ = (mark_ << 8) | std::to_integer<uint32_t>(bytes[0]);
      bytes = bytes.subspan(1);
      if (++mark_bytes_ < 4) continue;
      mark_bytes_ = 0;
      fragment_left_ = mark_ & ~kLastFragment;
      if (mark_ == kLastFragment) end_record();
      continue;
    }
    size_t count = std::min(bytes.size(), fragment_left_);
    if (!status_) {
      count = take_header(bytes.first(count));
      fragment_left_ -= count;
      skip(0);
    } else {
      if (call_ && call_->buffer != nullptr && data_left_ > 0)
        std::memcpy(call_->buffer + (*status_ - data_left_), bytes.data(),
                    std::min(count, data_left_));
      skip(count);
    }
    bytes = bytes.subspan(count);
  }
}

size_t ReadReplies::unwanted_bytes() const {
  return call_ && call_->buffer == nullptr ? fragment_left_ : 0;
}

void ReadReplies::skip(size_t count) {
  data_left_ -= std::min(count, data_left_);
  fragment_left_ -= count;
  if (fragment_left_ == 0 && (mark_ & kLastFragment) != 0) end_record();
}

void ReadReplies::end_record() {
  // A reply may end within its header.
  if (!status_ && header_bytes_ >= 4) find_call();
  if (call_) on_reply_(call_->slot, data_left_ == 0 ? status_.value_or(-EPROTO) : -EPROTO);
  header_bytes_ = data_left_ = 0;
  status_.reset();
  call_.reset();
}

}  // namespace lockstep
