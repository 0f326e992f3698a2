#include <fmt/format.h>

#include "common/text.h"
#include "controller/families/table.h"
#include "controller/model/doubts.h"
#include "controller/model/foreign_words.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Settings settings_of(const std::string& family, const std::map<std::string, std::string>& given) {
  Settings settings(std::ranges::find(families(), family, &Family::name)->options);
  for (const auto& [name, value] : given) settings.set(name, value);
  return settings;
}

std::vector<std::string> disk_doubts(const std::map<std::string, std::string>& given) {
  return doubts_about({settings_of("disk", given)});
}

TEST(Options, ARateKeepsTheCapitalsThatMatter) {
  const auto settings = settings_of("disk", {{"rate", "100MB/s,100Mb/s,200Mbit,50MiB/s"}});
  EXPECT_THAT(settings.values("rate"), ElementsAre("100MB/s", "100mb/s", "200mbit", "50mib/s"));
  std::vector<double> rates;
  for (const Settings& point : settings.sweep()) rates.push_back(point.rate("rate").bytes_per_s);
  EXPECT_THAT(rates, ElementsAre(100e6, 12.5e6, 25e6, 50 * kMiB));
}

TEST(Options, ARangeOfRatesDoubles) {
  const auto rates = [](const char* text) {
    return settings_of("disk", {{"rate", text}}).values("rate");
  };
  EXPECT_THAT(rates("100iops..800iops"), ElementsAre("100iops", "200iops", "400iops", "800iops"));
  EXPECT_THAT(rates("500..1999iops"), ElementsAre("500iops", "1000iops"));
  EXPECT_THAT(rates("0.1GB/s .. 400MB/s"), ElementsAre("0.1GB/s", "0.2GB/s", "0.4GB/s"));
  EXPECT_THAT(error_from([&] { rates("1m..5iops"); }), HasSubstr("mixes bytes and operations"));
  EXPECT_THAT(error_from([&] { rates("2m..1m"); }), HasSubstr("backwards"));
}

TEST(Options, AnEngineMayBeSpeltAsFioDoes) {
  EXPECT_EQ(settings_of("disk", {{"engine", "IO_uring"}}).text("engine"), "uring");
}

TEST(Options, AdviceKnowsOtherToolsWords) {
  const std::vector<std::string> known = {"csv",      "block",    "size",
                                          "duration", "protocol", "threads"};
  const std::map<std::string, std::string> cases = {
      {"--bs", "block"},      {"--runtime", "duration"}, {"-t", "duration"},
      {"-u", "protocol udp"}, {"--parallel", "threads"}, {"--sise", "size"},
      {"--dur", "duration"},  {"--iodepth", "nothing"},  {"--xy", "nothing"}};
  for (const auto& [word, ours] : cases) {
    EXPECT_EQ(option_meant_by(word, known).value_or("nothing"), ours) << word;
  }
}

TEST(Options, ACommaThatMayBeADecimalPointIsRefused) {
  const auto refusal = [](const char* size) {
    return error_from([&] { settings_of("disk", {{"size", size}}); });
  };
  EXPECT_THAT(refusal("1,5g"), AllOf(HasSubstr("ambiguous; write 1.5g"), HasSubstr("1b,5g")));
  EXPECT_THAT(refusal("12,25g"), HasSubstr("12.25g"));
  EXPECT_THAT(refusal("4,8k"), HasSubstr("4k,8k"));
  EXPECT_THAT(refusal("1,500"), HasSubstr("1500"));
  for (const char* list : {"512,4k", "64,9k", "1400,9000", "1g,5g", "1b,5g", "4k..1m", "auto,1g"}) {
    EXPECT_THAT(disk_doubts({{"size", list}}), IsEmpty()) << list;
  }
}

TEST(Doubts, AFractionForAPercentageAndBitsWithoutCapitalsArePointedOut) {
  EXPECT_THAT(disk_doubts({{"tests", "mixed"}, {"read-percent", "0.7"}}),
              ElementsAre(testing::EndsWith("is read as 0.7%; you may have meant 70")));
  EXPECT_THAT(disk_doubts({{"tests", "mixed"}, {"read-percent", "0,0.7%,70"}}), IsEmpty());
  EXPECT_THAT(disk_doubts({{"rate", "100mb/s"}}),
              ElementsAre(AllOf(HasSubstr("100 Mbit/s"), HasSubstr("100MB/s"))));
  EXPECT_THAT(disk_doubts({{"rate", "100Mb/s,100MB/s,100mib/s,1m..8m"}}), IsEmpty());
}

TEST(Doubts, AnOptionIsUnusedOnlyIfNoTestUsesIt) {
  const Settings idle = settings_of("disk", {{"stride", "3"}});
  const Settings busy = settings_of("disk", {{"stride", "3"}, {"tests", "read,strideread"}});
  EXPECT_THAT(doubts_about({idle}),
              ElementsAre("note: no chosen test uses --stride; it is for --tests strideread"));
  EXPECT_THAT(doubts_about({idle, busy}), IsEmpty());
}

TEST(Doubts, EveryNeedCanBeMet) {
  for (const Family& family : families()) {
    for (const Option& option : family.options) {
      for (const std::string& need : option.needs) {
        const std::vector<std::string> sides = split(need, '=');
        const auto other = std::ranges::find(family.options, sides[0], &Option::name);
        ASSERT_NE(other, family.options.end()) << option.name;
        if (sides.size() == 1) continue;
        EXPECT_THAT(split(sides[1], ','), testing::IsSubsetOf(other->choices)) << option.name;
      }
    }
  }
}

}  // namespace
}  // namespace lockstep
