#include <random>

#include "agent/workloads/net/mtu_search.h"
#include "controller/families/net/changes.h"
#include "controller/families/net/link_rates.h"
#include "controller/families/net/rails.h"
#include "controller/families/net/stretches.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

RC_GTEST_PROP(MtuSearch, FindsTheLimitDespiteLoss, (uint32_t seed)) {
  const uint32_t claimed = *rc::gen::inRange<uint32_t>(68, 65536);
  const uint32_t limit = *rc::gen::inRange<uint32_t>(68, 65536);
  std::minstd_rand random(seed);
  MtuSearch search(68, claimed);
  int probes = 0;
  for (; const std::optional<uint32_t> size = search.next(); ++probes) {
    RC_ASSERT(*size <= claimed);
    if (*size <= limit && random() % 10 != 0) search.crossed(*size);
    search.went_unanswered(*size);
  }
  RC_ASSERT(search.largest() == std::min(claimed, limit));
  RC_ASSERT(probes < 300);
}

RC_GTEST_PROP(TimeStretches, CoverWhatACountOfInstantsSays, ()) {
  const auto any_stretch = [] {
    const int from = *rc::gen::inRange(0, 40);
    return TimeStretch{instant_from_ns(from), instant_from_ns(from + *rc::gen::inRange(0, 20))};
  };
  const TimeStretch whole = any_stretch();
  const TimeStretches parts = {any_stretch(), any_stretch(), any_stretch()};
  int64_t covered = 0;
  for (Instant at = whole.from; at < whole.to; at += 1ns) {
    covered += static_cast<int>(std::ranges::any_of(
        parts, [&](const TimeStretch& part) { return part.from <= at && at < part.to; }));
  }
  RC_ASSERT(covered_length(whole, parts).count() == covered);
}

// An hour of ten probes a second, whose round trips wander by a fifth.
ChangeFinder watched_hour(uint32_t seed, int from, int to, double slowdown, double lost) {
  std::minstd_rand random(seed);
  ChangeFinder finder(0.5);
  for (int second = 0; second < 3600; ++second) {
    const bool struck = from <= second && second < to;
    const double usual_ns = 1e6 + static_cast<double>(random() % 200'000);
    finder.add({.from = 1s * second,
                .to = 1s * (second + 1),
                .answered = struck ? 10 - lost : 10,
                .lost = struck ? lost : 0,
                .median_ns = struck ? usual_ns * slowdown : usual_ns});
  }
  return finder;
}

RC_GTEST_PROP(ChangeFinder, PlacesAChangeAndFindsNoOther, (uint32_t seed, bool loses)) {
  const int from = *rc::gen::inRange(5, 3000);
  const int to = from + *rc::gen::inRange(3, 500);
  const ChangeFinder finder = watched_hour(seed, from, to, loses ? 1 : 3, loses ? 2 : 0);
  const auto changes = loses ? finder.losses() : finder.latency_changes();
  RC_ASSERT((loses ? finder.latency_changes() : finder.losses()).empty());
  RC_ASSERT(changes.size() == size_t{1});
  RC_ASSERT(changes[0].from == 1s * from && changes[0].to == 1s * to && !changes[0].unending);
}

TEST(ChangeFinder, PassesOverABlip) {
  const ChangeFinder finder = watched_hour(1, 100, 102, 50, 1);
  EXPECT_THAT(finder.latency_changes(), IsEmpty());
  EXPECT_THAT(finder.losses(), IsEmpty());
}

struct SampleAdapter {
  std::string device;
  std::string subnet;
  std::string fault;
  bool infiniband = false;
};

std::vector<Rail> rails_of(const std::vector<std::vector<SampleAdapter>>& hosts) {
  std::map<size_t, pb::RdmaPorts> all;
  for (size_t host = 0; host < hosts.size(); ++host) {
    for (const SampleAdapter& adapter : hosts[host]) {
      pb::RdmaPort& port = *all[host].add_ports();
      port.set_device(adapter.device);
      port.set_number(1);
      port.set_subnet(adapter.subnet);
      port.set_fault(adapter.fault);
      port.set_infiniband(adapter.infiniband);
      port.set_gid_type("RoCE v2");
    }
  }
  return match_rails(all);
}

std::vector<std::string> devices_on(const Rail& rail) {
  std::vector<std::string> devices;
  devices.reserve(rail.ports.size());
  for (const auto& [host, port] : rail.ports) devices.push_back(port.device());
  return devices;
}

TEST(Rails, FollowSubnetsBeforeNamesAndNamesBeforeOrder) {
  const auto rails = rails_of({{{"a", "1"}, {"b", "2"}},
                               {{"a", "2"}, {"b", "1"}},
                               {{"b", "3"}, {"a", "4"}},
                               {{"x", "5"}, {"y", "6"}}});
  ASSERT_EQ(rails.size(), 2);
  EXPECT_THAT(devices_on(rails[0]), ElementsAre("a", "b", "a", "x"));
  EXPECT_THAT(devices_on(rails[1]), ElementsAre("b", "a", "b", "y"));
}

TEST(Rails, APortThatIsDownIsNotCoveredForByItsNeighbour) {
  const auto rails = rails_of({{{"a", "1"}, {"b", "1"}}, {{"a", "", "down"}, {"b", "1"}}});
  ASSERT_EQ(rails.size(), 2);
  EXPECT_EQ(rails[0].faults.at(1), "down");
  EXPECT_THAT(devices_on(rails[1]), ElementsAre("b", "b"));
}

TEST(Rails, APortThatNobodyUsesIsNoFault) {
  const auto rails = rails_of({{{"a", "1"}, {"b", "", "down"}}, {{"a", "", "down"}, {"b", "2"}}});
  ASSERT_EQ(rails.size(), 1);
  EXPECT_THAT(devices_on(rails[0]), ElementsAre("a", "b"));
  EXPECT_THAT(rails[0].faults, IsEmpty());
}

TEST(Rails, TheHostOnAnotherFabricIsNamed) {
  const auto rails = rails_of({{{"a", "fe80", "", true}}, {{"a", "1"}}, {{"a", "2"}}});
  ASSERT_EQ(rails.size(), 1);
  ASSERT_EQ(rails[0].faults.size(), 1);
  EXPECT_THAT(rails[0].faults.at(0),
              HasSubstr("InfiniBand subnet fe80, and its peers are on RoCE"));
}

std::vector<std::string> slowly_trained(const std::string& name,
                                        const std::vector<std::string>& facts) {
  pb::Result run;
  std::vector<size_t> hosts;
  for (const std::string& fact : facts) {
    pb::HostInfo& host = *run.add_hosts();
    host.set_name(std::to_string(hosts.size()));
    (*host.mutable_inventory())[name] = fact;
    hosts.push_back(hosts.size());
  }
  pb::Measurement measurement;
  find_slow_training(run, hosts, measurement);
  std::vector<std::string> named;
  for (const pb::Finding& finding : measurement.findings()) {
    named.insert(named.end(), finding.hosts().begin(), finding.hosts().end());
  }
  return named;
}

TEST(LinkRates, OnlyALinkBelowMostOfItsPeersIsNamed) {
  const std::string edr = "100 Gb/sec (4X EDR)";
  EXPECT_THAT(slowly_trained("rdma.a:1.rate", {edr, "25 Gb/sec (1X EDR)", edr}), ElementsAre("1"));
  EXPECT_THAT(slowly_trained("rdma.a:1.rate", {edr, "200 Gb/sec (4X HDR)", edr}), IsEmpty());
  EXPECT_THAT(slowly_trained("nic.eth0.speed", {"1000 Mbit/s", "25000 Mbit/s"}), ElementsAre("0"));
  EXPECT_THAT(slowly_trained("nic.eth0.mtu", {"1500", "9000"}), IsEmpty());
  EXPECT_THAT(slowly_trained("rdma.a:1.pcie",
                             {"16.0 GT/s PCIe x16", "16.0 GT/s PCIe x8, of 16.0 GT/s PCIe x16"}),
              ElementsAre("1"));
}

}  // namespace
}  // namespace lockstep
