#include <numeric>

#include "agent/workloads/net/arrivals.h"
#include "agent/workloads/net/greeting.h"
#include "agent/workloads/net/interfaces.h"
#include "controller/families/net/culprits.h"
#include "controller/families/net/patterns.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

constexpr std::string_view kSampleToken = "0123456789abcdefFEDCBA9876543210";

std::vector<size_t> first_hosts(size_t count) {
  std::vector<size_t> hosts(count);
  std::iota(hosts.begin(), hosts.end(), 0);
  return hosts;
}

std::set<HostPair> mesh_pairs(size_t hosts, size_t sample = 0) {
  std::set<HostPair> pairs;
  for (const Round& round : schedule_rounds("mesh", first_hosts(hosts), false, sample)) {
    pairs.insert(round.begin(), round.end());
  }
  return pairs;
}

RC_GTEST_PROP(Greeting, ReadsBackAndNoChangedByteGoesUnseen, (uint32_t host, uint32_t flow)) {
  const Greeting call{Greeting::Kind::kCall, host, flow};
  const GreetingBytes written = write_greeting(call, kSampleToken);
  std::string bytes(written.begin(), written.end());
  RC_ASSERT(parse_greeting(bytes, kSampleToken) == call);
  // An echo of the call is no answer.
  RC_ASSERT(parse_greeting(bytes, kSampleToken) != call.answer());
  RC_ASSERT(!parse_greeting(bytes.substr(1), kSampleToken));
  RC_ASSERT(!parse_greeting(bytes, std::string(kTokenBytes, 'x')));
  bytes[*rc::gen::inRange<size_t>(0, bytes.size())] ^= *rc::gen::nonZero<char>();
  RC_ASSERT(parse_greeting(bytes, kSampleToken) != call);
}

RC_GTEST_PROP(NetPatterns, AMeshHasEveryOrderedPairInLinearlyManyDisjointRounds, ()) {
  const auto count = *rc::gen::inRange<size_t>(2, 30);
  const std::vector<Round> rounds = schedule_rounds("mesh", first_hosts(count), false, 0);
  RC_ASSERT(rounds.size() <= 2 * count);
  size_t scheduled = 0;
  for (const Round& round : rounds) {
    std::set<size_t> busy;
    for (const HostPair pair : round) busy.insert({pair.from, pair.to});
    RC_ASSERT(busy.size() == 2 * round.size());
    scheduled += round.size();
  }
  RC_ASSERT(scheduled == count * (count - 1));
  RC_ASSERT(mesh_pairs(count).size() == scheduled);
}

TEST(NetPatterns, ASampleGivesEachHostThatManyPeers) {
  std::map<size_t, size_t> peers;
  for (const HostPair pair : mesh_pairs(100, 4)) ++peers[pair.from];
  EXPECT_EQ(peers.size(), 100);
  EXPECT_THAT(peers, testing::Each(testing::Pair(testing::_, 4)));
}

RC_GTEST_PROP(NetCulprits, ASlowHostAndASlowLinkAreToldApart, ()) {
  const auto count = *rc::gen::inRange<size_t>(4, 16);
  const auto host = *rc::gen::inRange<size_t>(0, count);
  const bool sending_only = *rc::gen::arbitrary<bool>();
  const HostPair link{(host + 1) % count, (host + 2) % count};
  std::set<HostPair> slow{link};
  for (const HostPair pair : mesh_pairs(count)) {
    if (pair.from == host || (pair.to == host && !sending_only)) slow.insert(pair);
  }
  const std::vector<Culprit> culprits = find_culprits(mesh_pairs(count), slow);
  RC_ASSERT(culprits.size() == 2U);
  RC_ASSERT(culprits[0].host == host);
  RC_ASSERT(culprits[0].kind ==
            (sending_only ? Culprit::Kind::kHostSending : Culprit::Kind::kHost));
  RC_ASSERT(culprits[1].kind == Culprit::Kind::kLink);
  RC_ASSERT(culprits[1].pairs.front() == link);
}

TEST(NetCulprits, OnePeerIsNotEnoughToBlameAHost) {
  for (const size_t count : {2, 3}) {
    EXPECT_THAT(find_culprits(mesh_pairs(count), {{0, 1}, {1, 0}}),
                testing::AllOf(testing::SizeIs(2), testing::Each(testing::Field(
                                                       &Culprit::kind, Culprit::Kind::kLink))));
  }
}

TEST(Arrivals, TellsPathLossFromSocketDropsAndReordering) {
  Arrivals arrivals(64);
  // 1 comes late, 3 is lost on the path, and one dropped message held 5 to 14.
  for (const Arrivals::Datagram datagram :
       {Arrivals::Datagram{0, 0}, {2, 0}, {1, 0}, {4, 0}, {15, 1}}) {
    arrivals.add(datagram);
  }
  for (const uint64_t transit_ns : {1000, 1300, 1200}) arrivals.add_transit(transit_ns);
  pb::FlowReport report;
  arrivals.fill(report);
  EXPECT_EQ(report.expected(), 16);
  EXPECT_EQ(report.received(), 5);
  EXPECT_EQ(report.socket_drops(), 10);
  EXPECT_EQ(report.reordered(), 1);
  EXPECT_EQ(report.jitter_ns(), 200);
}

TEST(DataNetwork, IsChosenByInterfaceSubnetOrAddress) {
  const std::vector<InterfaceAddress> addresses = {
      {"lo", "::1"}, {"eth0", "192.168.1.5"}, {"ib0", "fd00::5"}, {"ib0", "10.1.130.5"}};
  EXPECT_EQ(choose_address(addresses, "ib0").address, "10.1.130.5");
  EXPECT_EQ(choose_address(addresses, "10.1.128.0/17").address, "10.1.130.5");
  EXPECT_EQ(choose_address(addresses, "::/0").address, "fd00::5");
  EXPECT_EQ(choose_address(addresses, "192.168.1.5").address, "192.168.1.5");
  EXPECT_THAT(error_from([&] { choose_address(addresses, "10.1.0.0/17"); }),
              testing::HasSubstr("eth0 192.168.1.5"));
}

RC_GTEST_PROP(Culprits, ASlowUplinkIsOneCrossingWithLabelsOrWithout,
              (bool labelled, bool one_way)) {
  const auto racks = *rc::gen::inRange<size_t>(3, 7);
  const size_t count = racks * *rc::gen::inRange<size_t>(2, 6);
  const auto bad = *rc::gen::inRange<size_t>(0, racks);
  std::vector<HostSpec> hosts(count);
  for (size_t host = 0; labelled && host < count; ++host)
    hosts[host].labels["rack"] = std::to_string(host % racks);
  std::set<HostPair> slow = mesh_pairs(count);
  std::erase_if(slow, [&](HostPair pair) {
    const bool leaves = pair.from % racks == bad;
    return leaves == (pair.to % racks == bad) || (one_way && !leaves);
  });
  const std::vector<Culprit> culprits = find_culprits(mesh_pairs(count), slow, hosts);
  RC_ASSERT(culprits.size() == size_t{1});
  RC_ASSERT(culprits[0].kind == Culprit::Kind::kCrossing);
  RC_ASSERT(!labelled || culprits[0].where == (one_way ? "out of rack " : "into or out of rack ") +
                                                  std::to_string(bad));
}

TEST(Culprits, TwoSlowHostsAreNoGroup) {
  std::set<HostPair> slow = mesh_pairs(12);
  std::erase_if(slow, [](HostPair pair) { return pair.from > 1 && pair.to > 1; });
  const std::vector<Culprit> culprits =
      find_culprits(mesh_pairs(12), slow, std::vector<HostSpec>(12));
  ASSERT_EQ(culprits.size(), 2U);
  EXPECT_EQ(culprits[0].kind, Culprit::Kind::kHost);
}

}  // namespace
}  // namespace lockstep
