#include "controller/fleet/host_list.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "common/error.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> host_names(const std::vector<HostSpec>& hosts) {
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const HostSpec& host : hosts) names.push_back(host.name);
  return names;
}

std::string host_file_refusal(std::string_view text) {
  try {
    parse_host_file(text, "hosts");
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), ExitStatus::kBadInput);
    return error.what();
  }
  return "accepted";
}

TEST(HostList, ExpandsRangesInOrder) {
  EXPECT_THAT(
      host_names(parse_host_list("n[08-10,3], r[1-2]c[1-2]:7000,")),
      ElementsAre("n08", "n09", "n10", "n3", "r1c1:7000", "r1c2:7000", "r2c1:7000", "r2c2:7000"));
}

TEST(HostList, TellsIpv6FromRangesAndPorts) {
  const auto hosts = parse_host_list("::1,[::1]:7000,[fe80::2],me@10.0.0.[1-1]:9");
  ASSERT_EQ(hosts.size(), 4);
  EXPECT_EQ(hosts[0].address.with_port(), "[::1]:7440");
  EXPECT_EQ(hosts[1].address.with_port(), "[::1]:7000");
  EXPECT_EQ(hosts[2].address.host, "fe80::2");
  EXPECT_EQ(hosts[3].address.with_port(), "10.0.0.1:9");
  EXPECT_EQ(hosts[3].login, "me");
}

TEST(HostList, RefusesOneAgentTwice) { EXPECT_THROW(parse_host_list("a,A:7440"), Error); }

TEST(HostFile, ReadsSettingsHoweverTheyAreTyped) {
  const auto hosts = parse_host_file(
      "\xEF\xBB\xBF# it's ours\r\n\r\n a[1-2]\tDIR = \"/mnt/my #1\" Threads=4 rack=r1 # end\r\n"
      "b:7000 data=10.1.0.2 slots=2 max_slots=8\r",
      "hosts");
  ASSERT_THAT(host_names(hosts), ElementsAre("a1", "a2", "b:7000"));
  EXPECT_EQ(hosts[1].directory, "/mnt/my #1");
  EXPECT_EQ(hosts[1].threads, 4);
  EXPECT_THAT(hosts[1].labels, ElementsAre(testing::Pair("rack", "r1")));
  EXPECT_EQ(hosts[2].data_address, "10.1.0.2");
  EXPECT_EQ(hosts[2].threads, 2);
  EXPECT_TRUE(hosts[2].labels.empty());
}

TEST(HostFile, CountsRepeatedLinesAsWorkers) {
  const auto hosts =
      parse_host_file("a /mnt /bin/iozone\nb /x /bin/iozone\na /mnt /bin/iozone", "f");
  ASSERT_THAT(host_names(hosts), ElementsAre("a", "b"));
  EXPECT_EQ(hosts[0].threads, 2);
  EXPECT_EQ(hosts[0].directory, "/mnt");
  EXPECT_EQ(hosts[1].threads, std::nullopt);
}

TEST(HostFile, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"# nobody\n", "names no host"},
      {"a\nb c", "line 2: 'c' is not a setting"},
      {"n[5-1]", "not a range"},
      {"n[1-2", "closing ]"},
      {"n[1-100001]", "100,000"},
      {"n[1-60000]\nm[1-60000]", "100,000"},
      {"n[0-4294967295]x[0-4294967295]y[0-4294967295]", "100,000"},
      {"-oProxyCommand=x", "not a host"},
      {"-l@a", "not a host"},
      {"a;b", "not a host"},
      {"a:0", "port 0"},
      {"a threads=0", "out of range"},
      {"a slots=1024\na", "more than 1024"},
      {"a dir=/x\na dir=/y", "other settings"},
      {std::string("a\0b\0", 4), "UTF-16"}};
  for (const auto& [text, cause] : cases) EXPECT_THAT(host_file_refusal(text), HasSubstr(cause));
}

RC_GTEST_PROP(HostList, ARangeIsItsMembers, ()) {
  const int first = *rc::gen::inRange(0, 2000);
  const int last = first + *rc::gen::inRange(0, 30);
  std::vector<std::string> members;
  for (int number = first; number <= last; ++number) {
    members.push_back(fmt::format("n{:03}", number));
  }
  RC_ASSERT(host_names(parse_host_list(fmt::format("n[{:03}-{:03}]", first, last))) == members);
}

}  // namespace
}  // namespace lockstep
