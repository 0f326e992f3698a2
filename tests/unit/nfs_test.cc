#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "agent/core/permissions.h"
#include "agent/probes/mountstats.h"
#include "common/files.h"
#include "common/grants.h"
#include "common/target.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/knee.h"
#include "controller/analysis/nfs_findings.h"
#include "controller/storage/readers.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(NfsUrl, EverySpellingReadsAlike) {
  for (const char* text : {"nfs://filer/a/b", " NFS://Filer/a/b/ ", "nfs://filer:/a//./b",
                           "nfs://filer/a/b?version=3", "nfs://filer/a/b?"}) {
    EXPECT_EQ(parse_target(text).text(), "nfs://filer/a/b") << text;
  }
  EXPECT_EQ(parse_target("nfs://[::1]:2050/?uid=7&Version=4").text(),
            "nfs://[::1]/?version=4&nfsport=2050&uid=7");
}

TEST(NfsUrl, FaultsAreNamed) {
  for (const auto& [text, words] :
       std::map<std::string, std::string>{{"nfs://filer", "nfs://server/export"},
                                          {"nfs:///export", "nfs://server/export"},
                                          {"nfs://filer/a/../b", "'..'"},
                                          {"nfs://filer/a?version=4.1", "mount the export"},
                                          {"nfs://filer/a?pagecache=9", "unknown option"},
                                          {"nfs://filer/a?uid=-1", "bad uid"},
                                          {"nfs://filer/a?uid", "bad uid"},
                                          {"nfs://filer/a?nfsport=65536", "bad nfsport"}}) {
    EXPECT_THAT(error_from([&url = text] { parse_target(url); }), HasSubstr(words)) << text;
  }
}

TEST(NfsPermissions, OnlyTheAllowedExportIsReached) {
  const Permissions permissions({"nfs://filer/export"});
  EXPECT_EQ(permissions.reach("nfs://FILER/export/a?version=4").path, "/export/a");
  for (const char* url : {"nfs://other/export", "nfs://filer/export2", "nfs://filer/",
                          "nfs://filer:2050/export", "nfs://filer/export?uid=0"}) {
    EXPECT_THAT(error_from([&] { permissions.reach(url); }), HasSubstr("is not allowed")) << url;
  }
}

TEST(NfsPermissions, RemountingIsGrantedApartFromFiles) {
  const TemporaryDirectory point;
  const Permissions remounting({kRemountGrant + point.path()});
  EXPECT_NO_THROW(remounting.require_remountable(point.path()));
  EXPECT_THROW(remounting.require_remountable(point.path() + "/inner"), Error);
  EXPECT_THROW(remounting.open(point.path(), 0), Error);
  EXPECT_THROW(Permissions({point.path()}).require_remountable(point.path()), Error);
}

MountStats sample_mountstats(const std::string& step) {
  const std::string file =
      fmt::format("{}/tests/lab/mountstats/mountstats-{}.txt", source_directory(), step);
  return parse_mountstats(read_file(file, 1 << 20), "/mnt/nfs3").value_or(MountStats{});
}

TEST(MountStats, OnlyAnEvictedReadComesFromTheServer) {
  EXPECT_EQ(sample_mountstats("1-write").server_written_bytes, 16U << 20);
  EXPECT_EQ(sample_mountstats("2-read-cached").server_read_bytes, 0U);
  const MountStats cold = sample_mountstats("3-read-fadvise");
  EXPECT_EQ(cold.server_read_bytes, 16U << 20);
  EXPECT_EQ(cold.procedures.at("READ").calls, 16U);
  EXPECT_EQ(cold.procedures.at("READ").round_trip_ms, 297U);
}

TEST(MountStats, ResentCallsBecomeAFindingAndLeaseRenewalsAreNoHeadway) {
  const std::string text =
      "device s:/e mounted on /a\\040b with fstype nfs4 statvers=1.1\n"
      "\t READ: 4 7 1 0 0 0 44 60 0\n\t READ_PLUS: 6 6 0 0 0 0 6 9 0\n"
      "\t SEQUENCE: 7 7 0 0 0 0 0 0 0\n"
      "device s:/f mounted on /c with fstype nfs statvers=1.1\n\t READ: 1 1 0 0 0 0 0 0 0\n";
  EXPECT_FALSE(parse_mountstats(text, "/a"));
  const MountStats stats = parse_mountstats(text, "/a b").value_or(MountStats{});
  EXPECT_EQ(stats.useful_calls(), 10U);
  pb::Measurement measurement;
  for (const pb::Counter& counter : stats.as_counters("")) {
    (*measurement.mutable_evidence())[counter.name()] = counter.value();
  }
  add_nfs_evidence(measurement, {});
  EXPECT_EQ(measurement.evidence().at("rpc_read_rtt_ns"), 5e6);
  ASSERT_TRUE(has_finding(measurement, "retransmits"));
  EXPECT_THAT(measurement.findings(0).message(), HasSubstr("3 of 17"));
}

TEST(NfsFindings, SeveralAddressesAreNormalAndAnotherMtuIsNot) {
  std::vector<ClientMount> mounts = {{"a"}, {"b"}, {"c"}};
  for (auto& [host, facts] : mounts) {
    facts.mutable_settings()->insert({{"nfs.address", host}, {"nic.mtu", "9000"}});
  }
  pb::Measurement measurement;
  add_nfs_evidence(measurement, mounts);
  EXPECT_EQ(measurement.findings_size(), 0);
  (*mounts[1].facts.mutable_settings())["nic.mtu"] = "1500";
  add_nfs_evidence(measurement, mounts);
  ASSERT_TRUE(has_finding(measurement, "mount-differs"));
  EXPECT_THAT(measurement.findings(0).hosts(), ElementsAre("b"));
}

RC_GTEST_PROP(Readers, EveryFileHasOneReaderAndAsManyAsPossibleMove, ()) {
  const auto machines = *rc::gen::container<std::vector<std::string>>(
      rc::gen::element<std::string>("a", "a", "b", "c"));
  const std::vector<size_t> writers = cross_machine_writers(machines);
  std::vector<size_t> everyone(machines.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  RC_ASSERT(std::ranges::is_permutation(writers, everyone));
  ptrdiff_t largest = 0;
  ptrdiff_t stayed = 0;
  for (const size_t reader : everyone) {
    largest = std::max(largest, std::ranges::count(machines, machines[reader]));
    stayed += machines[writers[reader]] == machines[reader] ? 1 : 0;
  }
  RC_ASSERT(stayed == std::max<ptrdiff_t>(0, (2 * largest) - std::ssize(machines)));
}

TEST(Knee, IsTheLeastLoadNearThePeak) {
  const auto [peak, knee] = find_knee({{1, 50}, {2, 94}, {8, 100}, {16, 99}, {4, 96}});
  EXPECT_EQ(peak, 2U);
  EXPECT_EQ(knee, 4U);
}

}  // namespace
}  // namespace lockstep
