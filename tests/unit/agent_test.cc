#include <fcntl.h>
#include <fmt/format.h>
#include <sys/sysmacros.h>

#include <numeric>

#include "agent/core/permissions.h"
#include "agent/core/progress_log.h"
#include "agent/data/block_order.h"
#include "agent/data/content.h"
#include "agent/probes/mounts.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

std::vector<uint64_t> one_pass_of(BlockOrder& order) {
  std::vector<uint64_t> blocks;
  while (!order.done()) blocks.push_back(order.next());
  return blocks;
}

RC_GTEST_PROP(BlockOrder, APassVisitsEveryBlockOnceAndCanBeGivenAgain, (uint64_t seed)) {
  const auto pattern = *rc::gen::element(pb::FileJob::SEQUENTIAL, pb::FileJob::RANDOM,
                                         pb::FileJob::BACKWARD, pb::FileJob::STRIDED);
  const auto blocks = *rc::gen::inRange<uint64_t>(1, 2000);
  BlockOrder order(pattern, blocks, *rc::gen::inRange<uint64_t>(0, 3000), seed);
  auto pass = one_pass_of(order);
  order.begin_pass(0);
  RC_ASSERT(one_pass_of(order) == pass);
  std::vector<uint64_t> every(blocks);
  std::iota(every.begin(), every.end(), 0);
  std::ranges::sort(pass);
  RC_ASSERT(pass == every);
}

RC_GTEST_PROP(BlockOrder, EachRandomPassHasAnOrderOfItsOwn, (uint64_t seed)) {
  BlockOrder order(pb::FileJob::RANDOM, 3000, 1, seed);
  const auto first = one_pass_of(order);
  order.begin_pass(*rc::gen::inRange<uint64_t>(1, 1000));
  const auto later = one_pass_of(order);
  std::vector<uint64_t> successor(first.size());
  for (size_t i = 1; i < first.size(); ++i) successor[first[i - 1]] = first[i];
  size_t foreseen = 0;
  for (size_t i = 1; i < later.size(); ++i) foreseen += successor[later[i - 1]] == later[i] ? 1 : 0;
  RC_ASSERT(foreseen < first.size() / 20);
}

RC_GTEST_PROP(BlockOrder, ARandomPassGivesReadaheadNothingToFollow, (uint64_t seed)) {
  BlockOrder order(pb::FileJob::RANDOM, 4096, 1, seed);
  const auto pass = one_pass_of(order);
  size_t neighbours = 0;
  for (size_t i = 1; i < pass.size(); ++i) neighbours += pass[i] == pass[i - 1] + 1 ? 1 : 0;
  RC_ASSERT(neighbours < pass.size() / 50);
}

constexpr uint64_t kSomeFileId = uint64_t{0xabcdef} << 24;

std::vector<std::byte> content_at(uint64_t offset, size_t length, uint32_t generation = 1,
                                  uint64_t id = kSomeFileId) {
  std::vector<std::byte> data(length);
  Content(id, 0).fill(data, offset, generation);
  return data;
}

std::string verdict_on(const std::vector<std::byte>& data) {
  return error_from([&] { Content(kSomeFileId, 0).check(data, 0, 1, "file"); });
}

RC_GTEST_PROP(Content, BytesDoNotDependOnHowTheFileIsCutIntoBlocks, ()) {
  const auto whole = content_at(0, 20'000);
  const auto from = *rc::gen::inRange<size_t>(0, whole.size());
  const auto to = *rc::gen::inRange(from, whole.size() + 1);
  const bool same =
      std::ranges::equal(content_at(from, to - from), std::span(whole).subspan(from, to - from));
  RC_ASSERT(same);
}

TEST(Content, NoPieceRepeatsAcrossPagesFilesOrPasses) {
  constexpr size_t kBytes = 16 * Content::kPageBytes;
  std::set<std::vector<std::byte>> pieces;
  for (const auto& data : {content_at(0, kBytes), content_at(0, kBytes, 2),
                           content_at(0, kBytes, 1, kSomeFileId * 2), content_at(kBytes, kBytes)}) {
    for (auto at = data.begin(); at != data.end(); at += 16) pieces.emplace(at, at + 16);
  }
  EXPECT_EQ(pieces.size(), 4 * kBytes / 16);
}

RC_GTEST_PROP(Content, OneFlippedBitIsFoundAtItsOffset, ()) {
  auto data = content_at(0, 10'000);
  const auto offset = *rc::gen::inRange<size_t>(0, data.size());
  data[offset] ^= std::byte{1} << *rc::gen::inRange(0, 8);
  RC_ASSERT(verdict_on(data).find(fmt::format("at offset {}: corrupt", offset)) !=
            std::string::npos);
}

TEST(Content, AWrongBlockTellsWhereItCameFrom) {
  EXPECT_EQ(verdict_on(content_at(0, 4096)), "no error");
  EXPECT_THAT(verdict_on(std::vector<std::byte>(4096)), HasSubstr("empty block"));
  EXPECT_THAT(verdict_on(content_at(8192, 4096)), HasSubstr("belongs at offset 8192"));
  EXPECT_THAT(verdict_on(content_at(0, 4096, 0)), HasSubstr("from write pass 0, not 1"));
  EXPECT_THAT(verdict_on(content_at(0, 4096, 1, kSomeFileId * 2)), HasSubstr("another of"));
}

RC_GTEST_PROP(ProgressLog, StaysBoundedTrueAndEvenlySpread, ()) {
  constexpr int kCapacity = 64;
  const auto ops = *rc::gen::inRange<uint64_t>(1, 20'000);
  const Nanos each(*rc::gen::inRange(1, 1'000'000));
  const Instant start = instant_from_ns(5);
  ProgressLog log(kCapacity);
  ProgressLog::Entry now{.at = start};
  while (now.ops < ops) {
    now = {.at = now.at + each, .ops = now.ops + 1, .bytes = now.bytes + 512};
    if (now.at >= log.due_at()) log.append(now);
  }
  pb::Track track;
  log.fill(track, start, now);

  RC_ASSERT(track.log_ns_size() <= kCapacity + 1);
  uint64_t previous = 0;
  for (int i = 0; i < track.log_ns_size(); ++i) {
    RC_ASSERT(track.log_ns(i) == track.log_ops(i) * each.count());
    RC_ASSERT(track.log_bytes(i) == track.log_ops(i) * 512);
    RC_ASSERT(track.log_ops(i) > previous);
    RC_ASSERT(track.log_ops(i) - previous <= 1 + (ops * 8 / kCapacity));
    previous = track.log_ops(i);
  }
  RC_ASSERT(previous == ops);
}

TEST(Mounts, ReadsEscapesAndOptionalFields) {
  const auto mounts = parse_mounts(
      "36 35 0:52 / /mnt/my\\040data rw,noatime shared:1 master:2 - nfs4 filer:/a\\040b "
      "rw,vers=4.2\n"
      "not a mount\n");
  ASSERT_EQ(mounts.size(), 1);
  EXPECT_EQ(mounts[0].device, makedev(0, 52));
  EXPECT_EQ(mounts[0].point, "/mnt/my data");
  EXPECT_EQ(mounts[0].type, "nfs4");
  EXPECT_EQ(mounts[0].source, "filer:/a b");
  EXPECT_THAT(mounts[0].options, HasSubstr("vers=4.2"));
}

TEST(Permissions, OpensOnlyWhatLiesBeneathAnAllowedDirectory) {
  const TemporaryDirectory top;
  const std::string data = top.path() + "/data";
  std::filesystem::create_directories(data + "/inner");
  std::filesystem::create_directory(data + "-private");
  std::filesystem::create_symlink(data + "-private", data + "/out");
  std::filesystem::create_symlink(data, top.path() + "/in");
  const auto answer = [](const Permissions& permissions, const std::string& path) {
    return error_from([&] { permissions.open(path, O_RDONLY); });
  };

  const Permissions permissions({data});
  for (const auto& path : {data, data + "/inner", data + "/inner/..", top.path() + "/in"}) {
    EXPECT_EQ(answer(permissions, path), "no error");
  }
  for (const char* rest : {"-private", "/..", "/out", "/out/missing", "/inner/../../missing"}) {
    EXPECT_THAT(answer(permissions, data + rest), HasSubstr("is not allowed")) << rest;
  }
  EXPECT_THAT(answer(Permissions({}), data), HasSubstr("no directory"));
}

TEST(Permissions, ANameCannotLeaveItsDirectory) {
  EXPECT_NO_THROW(require_plain_name("..a b"));
  for (const char* name : {"", ".", "..", "a/b"}) EXPECT_THROW(require_plain_name(name), Error);
}

}  // namespace
}  // namespace lockstep
