#include <fcntl.h>

#include <cmath>
#include <csignal>

#include "common/address.h"
#include "common/child_process.h"
#include "common/credentials.h"
#include "common/descriptor.h"
#include "common/files.h"
#include "common/histogram.h"
#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Units, SizesAreBinaryInEverySpelling) {
  for (const char* text : {"4096", "4k", "4K", "4KB", "4kb", "4 KiB", " 4kib\r\n", "4096B"}) {
    EXPECT_EQ(parse_size(text), 4096) << text;
  }
  EXPECT_EQ(parse_size("1.5G"), 3 * kGiB / 2);
  EXPECT_EQ(parse_size("2t"), 2 * kTiB);
}

TEST(Units, NonsenseSizesAreRefusedWithAnExample) {
  for (const char* text : {"", "k", "-1", "1e9", "0x10", "1.2.3", "1.5", "4kk", "4ib", "nan", "inf",
                           "4 k b", "1,024", "99999999p", "18446744073709551616"}) {
    EXPECT_THAT(error_from([&] { parse_size(text); }), HasSubstr("is not a size; write it like"))
        << text;
  }
}

TEST(Units, Durations) {
  const std::map<std::string, Nanos> cases = {
      {"10", 10s},          {"500MS", 500ms},  {"1.5 m", 90s},      {"1h30m", 90min},
      {"1h 30m 5s", 5405s}, {"2 hours", 2h},   {"5 mins", 5min},    {"00:10:00", 10min},
      {"10:30", 630s},      {"36:00:00", 36h}, {"1-02:00:00", 26h}, {"7µs", 7us}};
  for (const auto& [text, span] : cases) EXPECT_EQ(parse_duration(text), span) << text;
  for (const char* text : {"", "-1s", "-1", "soon", "10x", "9999999999d", "1h30", "1 2", "00:61:00",
                           "1:2:3:4", "1-2", ":5", "1:", "1m:00", "5mss", "1-24:00:00"}) {
    EXPECT_THROW(parse_duration(text), Error) << text;
  }
}

TEST(Units, ACapitalBIsBytesAndDataSheetRatesAreDecimal) {
  const std::map<double, std::vector<const char*>> cases = {
      {12.5e6,
       {"100Mb/s", "100mb/s", "100Mbps", "100mbps", "100mbit", "100 MBIT/s", "0.1 Gbits/sec"}},
      {100e6, {"100MB/s", "100MBps", "100 MBPS", "0.1GB/s", "100000kB/s", " 100MB/sec\r\n"}},
      {100 * kMiB,
       {"100m", "100M/s", "100MiB/s", "100mib/s", "100MiBps", "100MB", "100mb", "800Mib/s"}},
      {8, {"8B/s", "64b/s", "64bps", "8b"}}};
  for (const auto& [bytes_per_s, texts] : cases) {
    for (const char* text : texts) EXPECT_EQ(parse_rate(text).bytes_per_s, bytes_per_s) << text;
  }
  EXPECT_EQ(parse_rate("5kiops").ops_per_s, 5000);
  EXPECT_EQ(parse_rate("1m").as_ops_per_s(4096), 256);
  for (const char* text : {"0m", "100", "100/s", "fast", "-5m", "5xbit", "5iB/s", "5mps"}) {
    EXPECT_THROW(parse_rate(text), Error) << text;
  }
}

TEST(Units, FormattersNameTheUnit) {
  EXPECT_EQ(format_value(100 * kMiB, "B/s"), "100 MiB/s");
  EXPECT_EQ(format_value(1536, "B"), "1.50 KiB");
  EXPECT_EQ(format_value(98'400, "ns"), "98.4 µs");
  EXPECT_EQ(format_bit_rate(25e6), "200 Mbit/s");
}

RC_GTEST_PROP(Units, APrintedSizeReadsBackWithinHalfAPercent, (uint64_t word)) {
  const auto bytes = static_cast<double>(word >> *rc::gen::inRange(5, 64));
  const auto read_back = static_cast<double>(parse_size(format_bytes(bytes)));
  RC_ASSERT(std::abs(read_back - bytes) <= bytes * 0.0051);
}

RC_GTEST_PROP(Units, AnyTextGivesASizeInRangeOrBadInput, ()) {
  const auto text =
      *rc::gen::container<std::string>(rc::gen::elementOf(std::string("0199.kpib -")));
  uint64_t size = 0;
  try {
    size = parse_size(text);
  } catch (const Error& error) {
    RC_ASSERT(error.status() == ExitStatus::kBadInput);
  }
  RC_ASSERT(size <= uint64_t{1} << 62);
}

TEST(Address, ReadsEveryForm) {
  EXPECT_EQ(parse_address("node1").with_port(), "node1:7440");
  EXPECT_EQ(parse_address("10.0.0.1:7000").with_port(), "10.0.0.1:7000");
  EXPECT_EQ(parse_address("::1").with_port(), "[::1]:7440");
  EXPECT_EQ(parse_address("[fe80::1%eth0]:9").with_port(), "[fe80::1%eth0]:9");
}

TEST(Address, RefusesWhatIsNoHost) {
  for (const char* text : {"", ":80", "a:", "a:65536", "a:-1", "a b", "-x", "[a]", "[::1", "a/b"}) {
    EXPECT_THROW(parse_address(text), Error) << text;
  }
}

std::vector<uint64_t> latencies_of_every_magnitude() {
  const auto latency = rc::gen::apply([](uint64_t word, int shift) { return word >> shift; },
                                      rc::gen::resize(100, rc::gen::arbitrary<uint64_t>()),
                                      rc::gen::resize(100, rc::gen::inRange(25, 64)));
  return *rc::gen::nonEmpty(rc::gen::container<std::vector<uint64_t>>(latency));
}

RC_GTEST_PROP(Histogram, PercentilesAreWithinOnePercent, ()) {
  auto values = latencies_of_every_magnitude();
  Histogram histogram;
  for (const uint64_t value : values) histogram.add(value);
  std::ranges::sort(values);
  RC_ASSERT(histogram.min() == values.front());
  RC_ASSERT(histogram.max() == values.back());
  for (const double share : {0.01, 0.5, 0.9, 0.99, 0.9999}) {
    const auto rank = static_cast<size_t>(std::ceil(share * static_cast<double>(values.size())));
    const auto exact = static_cast<double>(values[rank - 1]);
    RC_ASSERT(std::abs(histogram.percentile(share) - exact) <= exact / 100);
  }
}

RC_GTEST_PROP(Histogram, MergingPartsEqualsCountingTheWhole, ()) {
  Histogram whole;
  std::array<Histogram, 3> parts;
  for (const uint64_t value : latencies_of_every_magnitude()) {
    whole.add(value);
    parts.at(*rc::gen::inRange(0, 3)).add(value);
  }
  Histogram merged;
  for (const Histogram& part : parts) merged.merge(part.to_proto());
  RC_ASSERT(merged.to_proto().SerializeAsString() == whole.to_proto().SerializeAsString());
}

TEST(Histogram, KeepsValuesPastItsLastBucket) {
  Histogram histogram;
  histogram.add(10);
  histogram.add(uint64_t{1} << 50);
  EXPECT_EQ(histogram.percentile(0.5), 10);
  EXPECT_EQ(histogram.percentile(1), 0x1p50);
}

TEST(Histogram, TheSumBehindTheMeanDoesNotOverflow) {
  constexpr uint64_t kLong = uint64_t{1} << 39;
  Histogram histogram;
  histogram.add(kLong);
  for (int doubling = 0; doubling < 30; ++doubling) histogram.merge(Histogram(histogram));
  EXPECT_EQ(histogram.mean(), kLong);
}

TEST(Histogram, MeanAndDeviation) {
  Histogram histogram;
  for (const uint64_t value : {2, 4, 4, 4, 5, 5, 7, 9}) histogram.add(value);
  EXPECT_EQ(histogram.mean(), 5);
  EXPECT_EQ(histogram.stddev(), 2);
}

TEST(Statistics, QuantilesInterpolate) {
  EXPECT_EQ(median({7}), 7);
  EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
  EXPECT_EQ(quantile({10, 0}, 0.25), 2.5);
  EXPECT_EQ(quantile({1, 9, 5}, 1), 9);
}

TEST(Text, PrintableKeepsLettersAndEscapesControls) {
  EXPECT_EQ(printable("données 測"), "données 測");
  EXPECT_EQ(printable("a\n\x1b[2J\xff\xc2\x9b"), R"(a\x0a\x1b[2J\xff\xc2\x9b)");
}

RC_GTEST_PROP(Text, PrintableTextIsOneLineAndStaysAsItIs, (const std::string& text)) {
  const std::string shown = printable(text);
  RC_ASSERT(std::ranges::none_of(shown, [](unsigned char c) { return c < 0x20 || c == 0x7f; }));
  RC_ASSERT(printable(shown) == shown);
}

TEST(Text, SplittingAndNaming) {
  EXPECT_THAT(split(" a, ,b\r", ','), ElementsAre("a", "", "b"));
  EXPECT_THAT(split_words(" a\tb\r\n"), ElementsAre("a", "b"));
  EXPECT_EQ(name_some(split("a,b,c,d,e,f,g,h", ',')), "a, b, c, d, e, f and 2 more");
}

RC_GTEST_PROP(Text, AShellReadsAQuotedWordAsItWas, ()) {
  const std::string letters = "a '\"\\$*~#\n\t!é";
  const auto word = *rc::gen::container<std::string>(rc::gen::elementOf(letters));
  const TemporaryDirectory directory;
  const std::string file = directory.write("echo", "");
  const Descriptor output(::open(file.c_str(), O_WRONLY | O_CLOEXEC));
  ChildProcess shell({"/bin/sh", "-c", "printf %s " + shell_quote(word)}, {{1, output.get()}});
  RC_ASSERT(shell.wait_until(monotonic_now() + 60s).value_or(-1) == 0);
  RC_ASSERT(read_file(file, kMiB) == word);
}

TEST(ChildProcess, ReportsHowItEnded) {
  ChildProcess failing({"/bin/sh", "-c", "exit 3"}, {});
  EXPECT_EQ(describe_exit(failing.wait_until(monotonic_now() + 60s).value()),
            "exited with status 3");
  ChildProcess sleeping({"/bin/sleep", "600"}, {});
  EXPECT_FALSE(sleeping.wait_until(monotonic_now() + 5ms));
  sleeping.signal(SIGKILL);
  EXPECT_THAT(describe_exit(sleeping.wait_until(monotonic_now() + 60s).value()),
              HasSubstr("signal 9"));
}

TEST(Files, ReplacingKeepsALinkAndLeavesNoDraft) {
  const TemporaryDirectory directory;
  const std::string file = directory.write("real", "old");
  const std::string link = directory.path() + "/link";
  std::filesystem::create_symlink(file, link);
  check_replaceable(link);
  replace_file(link, "new");
  EXPECT_EQ(read_file(file, 3), "new");
  EXPECT_TRUE(std::filesystem::is_symlink(link));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(directory.path()), {}), 2);
}

TEST(Files, BadPathsAreNamed) {
  const TemporaryDirectory directory;
  const std::string missing = directory.path() + "/no/file";
  EXPECT_THAT(error_from([&] { read_file(missing, 1); }), HasSubstr(missing));
  EXPECT_THAT(error_from([&] { check_replaceable(missing); }), HasSubstr(missing));
  EXPECT_THAT(error_from([&] { check_replaceable(directory.path()); }),
              HasSubstr("name of a file"));
  EXPECT_THAT(error_from([&] { read_file(directory.write("big", "12"), 1); }), HasSubstr("limit"));
}

TEST(Credentials, EachKeyServesOnlyItsOwnRole) {
  const ClusterKeys keys = generate_cluster_keys();
  EXPECT_EQ(parse_credentials(keys.agent_pem, KeyRole::kAgent, "f").authority,
            parse_credentials(keys.controller_pem, KeyRole::kController, "f").authority);
  EXPECT_THROW(parse_credentials(keys.agent_pem, KeyRole::kController, "f"), Error);
  EXPECT_THROW(parse_credentials(keys.controller_pem, KeyRole::kAgent, "f"), Error);
}

TEST(Credentials, AKeySavedOnWindowsReadsTheSame) {
  const std::string pem = generate_cluster_keys().agent_pem;
  const std::string saved = "\xef\xbb\xbf" + join(split(pem, '\n'), " \r\n");
  EXPECT_EQ(parse_credentials(saved, KeyRole::kAgent, "f").private_key,
            parse_credentials(pem, KeyRole::kAgent, "f").private_key);
}

TEST(Credentials, AKeyCutShortIsRefusedByName) {
  const std::string pem = generate_cluster_keys().agent_pem;
  for (size_t length = 0; length < pem.size() - 40; length += 97) {
    EXPECT_THAT(
        error_from([&] { parse_credentials(pem.substr(0, length), KeyRole::kAgent, "a.pem"); }),
        HasSubstr("a.pem"));
  }
}

}  // namespace
}  // namespace lockstep
