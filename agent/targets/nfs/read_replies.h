#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace lockstep {

// Decodes a TCP stream of replies to NFSv3 READs (RFC 5531 and RFC 1813), in pieces of any size.
class ReadReplies {
 public:
  struct Call {
    uint32_t xid = 0;
    uint32_t slot = 0;
    // Null where nobody will look at the data.
    std::byte* buffer = nullptr;
    uint32_t length = 0;
  };
  // `status` is the bytes that were read, or -errno.
  using OnReply = std::function<void(uint32_t slot, int status)>;

  static constexpr uint32_t kLastFragment = 1U << 31;

  ReadReplies(size_t depth, OnReply on_reply) : on_reply_(std::move(on_reply)) {
    awaited_.reserve(depth);
  }

  void expect(const Call& call) { awaited_.push_back(call); }
  void take(std::span<const std::byte> bytes);
  // How many of the next bytes need not be seen. skip() takes the place of take() for them.
  size_t unwanted_bytes() const;
  void skip(size_t count);

 private:
  uint32_t word_at(size_t offset) const;
  // The header's length, as far as its bytes so far tell. Once it is whole, this sets the status.
  size_t measure_header();
  void find_call();
  size_t take_header(std::span<const std::byte> bytes);
  void end_record();

  OnReply on_reply_;
  std::vector<Call> awaited_;

  // Each fragment begins with a mark of four bytes.
  uint32_t mark_ = 0;
  int mark_bytes_ = 0;
  size_t fragment_left_ = 0;

  std::array<std::byte, 528> header_{};
  size_t header_bytes_ = 0;
  std::optional<int> status_;
  std::optional<Call> call_;
  size_t data_left_ = 0;
};

}  // namespace lockstep
