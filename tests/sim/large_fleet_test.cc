#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>

#include "common/files.h"
#include "common/thin_log.h"
#include "controller/frontends/plan_file/plan_file.h"
#include "controller/report/summary.h"
#include "controller/run/expand_plan.h"
#include "controller/run/outputs.h"
#include "controller/run/run_plan.h"
#include "controller/store/read_result.h"
#include "proto/disk.pb.h"
#include "proto/nfs.pb.h"
#include "proto/target.pb.h"
#include "tests/sim/scripted_fleet.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using sim::ScriptedFleet;

constexpr uint32_t kWorkersOnAHost = 16;

void introduce_host(size_t host, pb::Welcome& welcome) {
  welcome.set_machine_id(fmt::format("{:032}", host));
  auto& inventory = *welcome.mutable_inventory();
  inventory["host.name"] = fmt::format("node{}", host);
  for (int fact = 0; fact < 40; ++fact)
    inventory[fmt::format("kernel.setting_{}", fact)] = "a usual value";
}

Any answer_as_a_client(size_t /*host*/, const Any& query) {
  if (query.Is<pb::FindScratch>()) {
    pb::ScratchSightings seen;
    seen.mutable_sightings()->Resize(unpack<pb::FindScratch>(query).names_size(),
                                     pb::ScratchSightings::SEEN);
    return pack(seen);
  }
  if (!query.Is<pb::InspectTarget>()) return {};
  pb::TargetFacts facts;
  facts.set_file_system("nfs4");
  facts.set_available_bytes(1024 * kTiB);
  facts.set_available_memory_bytes(64 * kGiB);
  facts.set_page_bytes(4 * kKiB);
  facts.mutable_mount()->set_network(true);
  facts.mutable_mount()->set_source("filer:/export");
  return pack(facts);
}

// As large as a real agent's: full logs, a wide histogram, and the counters of an NFS mount.
void make_record_whole(const pb::Group& group, pb::Record& record) {
  constexpr uint64_t kEntries = 2000;
  pb::Lane& lane = *record.mutable_lanes(0);
  pb::Track full = lane.tracks(0);
  const pb::Track totals = full;
  for (auto* list : {full.mutable_log_ns(), full.mutable_log_ops(), full.mutable_log_bytes()}) {
    const uint64_t total = list->Get(0);
    list->Clear();
    for (uint64_t entry = 1; entry <= kEntries; ++entry) list->Add(total * entry / kEntries);
  }
  thin_log(full, most_log_entries(group.hosts(), kWorkersOnAHost));
  lane.clear_tracks();
  for (uint32_t worker = 0; worker < kWorkersOnAHost; ++worker)
    (*lane.add_tracks() = full).set_worker(worker);
  lane.set_latency_scale(1);
  for (uint32_t bucket = 1500; bucket < 2000; ++bucket) {
    lane.mutable_latency()->add_buckets(bucket);
    lane.mutable_latency()->add_counts(10);
  }
  lane.mutable_latency()->set_max(1'000'000'000);
  for (const char* name : {"server_read_bytes", "server_written_bytes", "rpc_calls",
                           "rpc_read_calls", "rpc_write_calls", "rpc_commit_calls"}) {
    pb::Counter& counter = *record.add_counters();
    counter.set_name(name);
    counter.set_value(static_cast<double>(totals.log_bytes(0) * kWorkersOnAHost));
  }
  *record.mutable_detail() = pack(pb::DiskDetail());
}

// tests/bench/scale sets LOCKSTEP_HOSTS, and has the files kept in LOCKSTEP_KEEP.
TEST(LargeFleet, RunsADiskTestToItsSavedResultAndItsPage) {
  const char* wanted = std::getenv("LOCKSTEP_HOSTS");  // NOLINT(concurrency-mt-unsafe)
  const char* kept = std::getenv("LOCKSTEP_KEEP");     // NOLINT(concurrency-mt-unsafe)
  const size_t hosts = wanted != nullptr ? std::stoull(wanted) : 550;
  const TemporaryDirectory temporary;
  const std::string directory = kept != nullptr ? kept : temporary.path();
  static const Options kOptions = run_options();
  Settings flags(kOptions);
  flags.arguments = {"plan", "/filer"};
  flags.set("json", directory + "/result.json");
  flags.set("html", directory + "/result.html");
  const FleetSpec spec{.launch = FleetSpec::Launch::kAlreadyRunning,
                       .hosts = sim::simulated_hosts(hosts)};
  const ExpandedPlan plan = expand_plan(
      read_plan_text("[[test]]\nfamily = 'disk'\nsize = '1g'\nthreads = 16\nduration = 10", flags)
          .spec,
      {}, &spec);
  ScriptedFleet fleet(hosts);
  fleet.introduce = introduce_host;
  fleet.answer = answer_as_a_client;
  fleet.complete = make_record_whole;
  Outputs outputs(flags);
  outputs.keep_out_of_history();
  const pb::Result result = sim::result_of(
      fleet, spec.hosts, plan.agenda, plan.timing,
      {.on_result = [&](const pb::Result& so_far) { outputs.save_progress(so_far); }});
  ASSERT_EQ(result.status(), "ok") << render_errors(result);
  const auto truth = static_cast<double>(hosts * kWorkersOnAHost * ScriptedFleet::kOpsPerSecond *
                                         ScriptedFleet::kBlock);
  for (const pb::Measurement& figure : result.results()) {
    EXPECT_NEAR(figure.value(), truth, 0.001 * truth);
    EXPECT_LT(figure.value_error(), 0.005 * truth);
  }
  EXPECT_LT(render_summary(result).size(), 4 * kKiB);
  EXPECT_THAT(outputs.finish(result), testing::IsEmpty());
  EXPECT_LT(std::filesystem::file_size(directory + "/result.html"), (3 * kMiB) + (hosts * kKiB));
  if (wanted != nullptr) return;
  const pb::Result saved = parse_result("result", read_file(directory + "/result.json", kGiB));
  EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(saved, result));
}

RC_GTEST_PROP(ThinLog, KeepsItsEndsAndItsOrder, ()) {
  const uint64_t count = *rc::gen::inRange(1, 3000);
  const size_t most = most_log_entries(*rc::gen::inRange(1, 100'000), *rc::gen::inRange(1, 64));
  pb::Track track;
  for (uint64_t entry = 0; entry < count; ++entry) {
    track.add_log_ns(entry);
    track.add_log_ops(2 * entry);
    track.add_log_bytes(3 * entry);
  }
  thin_log(track, most);
  RC_ASSERT(std::cmp_less_equal(track.log_ns_size(), most));
  RC_ASSERT(track.log_ns(0) == 0U && *track.log_ns().rbegin() == count - 1);
  for (int i = 1; i < track.log_ns_size(); ++i)
    RC_ASSERT(track.log_ns(i) > track.log_ns(i - 1) && track.log_bytes(i) == 3 * track.log_ns(i));
}

}  // namespace

}  // namespace lockstep
