#include "agent/targets/nfs/read_replies.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace lockstep {
namespace {

std::string xdr_words(std::initializer_list<uint32_t> words) {
  std::string bytes;
  for (const uint32_t word : words) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(word >> shift);
  }
  return bytes;
}

std::string accepted_reply(uint32_t xid, uint32_t verifier_bytes = 0) {
  return xdr_words({xid, 1, 0, 0, verifier_bytes}) + std::string(verifier_bytes, 'v') +
         xdr_words({0});
}

std::string read_reply(uint32_t xid, const std::string& data, bool has_attributes,
                       uint32_t verifier_bytes = 0) {
  const auto size = static_cast<uint32_t>(data.size());
  return accepted_reply(xid, verifier_bytes) + xdr_words({0, has_attributes ? 1U : 0U}) +
         std::string(has_attributes ? 84 : 0, 'a') + xdr_words({size, 0, size}) + data +
         std::string((4 - (size % 4)) % 4, '\0');
}

std::string in_fragments(std::string_view record, size_t longest, std::mt19937& random) {
  std::string stream;
  for (bool is_last = false; !is_last;) {
    const size_t size = std::min<size_t>(record.size(), random() % (longest + 1));
    is_last = size == record.size() && random() % 4 != 0;
    stream += xdr_words({static_cast<uint32_t>(size) | (is_last ? ReadReplies::kLastFragment : 0)});
    stream += record.substr(0, size);
    record.remove_prefix(size);
  }
  return stream;
}

TEST(ReadReplies, AnyFragmentsInAnyPiecesGiveTheSameData) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    std::map<uint32_t, int> statuses;
    ReadReplies replies(8, [&](uint32_t slot, int status) { statuses[slot] = status; });
    std::vector<std::string> sent(8);
    std::vector<std::string> received(8, std::string(600, '-'));
    std::string stream;
    for (uint32_t slot = 0; slot < 8; ++slot) {
      sent[slot].resize(random() % 601);
      std::ranges::generate(sent[slot], [&] { return static_cast<char>(random()); });
      auto* buffer = reinterpret_cast<std::byte*>(received[slot].data());
      replies.expect({100 + slot, slot, slot % 2 == 0 ? buffer : nullptr, 600});
      const std::string reply =
          read_reply(100 + slot, sent[slot], random() % 2 == 0, 4 * (random() % 101));
      stream.insert(0, in_fragments(reply, seed % 2 == 0 ? 40 : 4000, random));
    }
    for (auto left = std::as_bytes(std::span(stream)); !left.empty();) {
      size_t count = std::min<size_t>(left.size(), 1 + (random() % 300));
      if (replies.unwanted_bytes() > 0 && random() % 2 == 0) {
        replies.skip(count = std::min(count, replies.unwanted_bytes()));
      } else {
        replies.take(left.first(count));
      }
      left = left.subspan(count);
    }
    for (uint32_t slot = 0; slot < 8; ++slot) {
      ASSERT_EQ(statuses.at(slot), sent[slot].size()) << seed;
      const std::string kept = slot % 2 == 0 ? sent[slot] : "";
      ASSERT_EQ(received[slot], kept + std::string(600 - kept.size(), '-')) << seed;
    }
  }
}

TEST(ReadReplies, ARefusalOrAMalformedReplyIsAnErrorAndTheNextIsRead) {
  const std::string whole = read_reply(1, "abcd", true);
  const std::vector<std::pair<std::string, int>> cases = {
      {xdr_words({1, 1, 1, 1, 5}), -EACCES},
      {xdr_words({1, 1, 0, 0, 0, 5}), -EIO},
      {xdr_words({1, 1, 0, 0, 4000}), -EPROTO},
      {accepted_reply(1) + xdr_words({70, 0}), -ESTALE},
      {accepted_reply(1) + xdr_words({10008, 0}), -EAGAIN},
      {read_reply(1, "too long", false), -EPROTO},
      {whole.substr(0, whole.size() - 2), -EPROTO},
      {whole.substr(0, 30), -EPROTO}};
  std::mt19937 random(1);
  for (const auto& [reply, expected] : cases) {
    std::vector<int> statuses;
    ReadReplies replies(2, [&](uint32_t /*slot*/, int status) { statuses.push_back(status); });
    std::array<std::byte, 4> buffer{};
    replies.expect({1, 0, buffer.data(), 4});
    replies.expect({2, 1, buffer.data(), 4});
    std::string stream;
    for (const std::string& record :
         {reply, read_reply(9, "stray", true), read_reply(2, "ab", true)})
      stream += in_fragments(record, 50, random);
    replies.take(std::as_bytes(std::span(stream)));
    EXPECT_EQ(statuses, (std::vector{expected, 2}));
  }
}

}  // namespace
}  // namespace lockstep
