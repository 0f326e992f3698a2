// What the storage families refuse before any load, on hosts that share one file system.
#include "common/units.h"
#include "controller/frontends/plan_file/plan_file.h"
#include "controller/run/dry_run.h"
#include "controller/run/expand_plan.h"
#include "controller/run/run_plan.h"
#include "proto/kept.pb.h"
#include "proto/named_file.pb.h"
#include "proto/target.pb.h"
#include "tests/sim/scripted_fleet.h"
#include "tests/unit/support.h"

namespace lockstep::sim {
namespace {

using testing::HasSubstr;

ExpandedPlan plan_for_two_hosts(const std::string& tests) {
  static const Options kOptions = run_options();
  Settings flags(kOptions);
  flags.arguments = {"plan"};
  const FleetSpec hosts{.hosts = {{.name = "h0"}, {.name = "h1"}}};
  return expand_plan(read_plan_text("target = '/d'\n" + tests, flags).spec, {}, &hosts);
}

// With 100 MiB and 1,000 inodes free.
Any answer_of_a_small_disk(size_t /*host*/, const Any& query) {
  if (query.Is<pb::FindFiles>()) return pack(pb::FoundFiles());
  if (query.Is<pb::ReadKept>()) return pack(pb::KeptFiles());
  pb::TargetFacts facts;
  facts.set_space_id("one");
  facts.set_available_bytes(100 * kMiB);
  facts.set_available_inodes(1000);
  facts.set_available_memory_bytes(kGiB);
  return pack(facts);
}

// Empty where the plan passes its preflight.
std::string refusal_of(const std::string& tests) {
  ExpandedPlan plan = plan_for_two_hosts(tests);
  for (Batch& batch : plan.agenda) {
    for (Part& part : batch.parts) {
      for (Step& step : part.steps) step.run = [](Session&) {};
    }
  }
  ScriptedFleet fleet(2);
  fleet.answer = answer_of_a_small_disk;
  const pb::Result result = result_of(fleet, plan.agenda);
  return result.errors().empty() ? "" : result.errors(0).message();
}

std::string test_of(const std::string& family, const std::string& keys) {
  return "[[test]]\nfamily = '" + family + "'\n" + keys + "\n";
}

TEST(Preflight, EveryFamilyCountsTheSpaceAndTheInodesOfAllHosts) {
  EXPECT_EQ(refusal_of(test_of("disk", "size = '45m'")), "");
  EXPECT_THAT(refusal_of(test_of("disk", "size = '55m'")),
              HasSubstr("needs 110 MiB, and 100 MiB is free"));
  for (const std::string& test :
       {test_of("disk", "size = '55m'\nfile = '{host}'"),
        test_of("files", "files = 55\nsize = '1m'"), test_of("meta", "files = 55\nsize = '1m'")}) {
    EXPECT_THAT(refusal_of(test), HasSubstr("too little space in /d")) << test;
  }
  for (const std::string& test :
       {test_of("disk", "size = '6m'\nblock = '4k'\nfiles-per-worker = 600"),
        test_of("disk",
                "size = '6m'\nblock = '4k'\nfiles-per-worker = 600\nfile = '{host}.{file}'"),
        test_of("files", "files = 600\nsize = 0"), test_of("meta", "files = 600")}) {
    EXPECT_THAT(refusal_of(test), HasSubstr("too few inodes in /d")) << test;
  }
}

TEST(Preflight, TestsThatRunTogetherOrLeaveTheirFilesAddUp) {
  const std::string first = "size = '30m'\nname = 'a'\n";
  const auto refusal = [&](const std::string& more, const std::string& second) {
    return refusal_of(test_of("disk", first + more) + test_of("disk", "size = '30m'\n" + second));
  };
  EXPECT_EQ(refusal("", ""), "");
  EXPECT_THAT(
      refusal("", "with = 'a'"),
      HasSubstr("beside it and the files that earlier ones leave, this test needs 120 MiB"));
  EXPECT_THAT(refusal("keep = 'k'", ""), HasSubstr("120 MiB"));
  EXPECT_EQ(refusal("keep = 'k'", "keep = 'k'"), "");
  EXPECT_THAT(refusal("file = 'x{host}'", "file = 'y{host}'"), HasSubstr("120 MiB"));
  EXPECT_EQ(refusal("file = 'x{host}'", "file = 'x{host}'\nwith = 'a'"), "");
  EXPECT_EQ(refusal("file = 'x{host}'\nunlink = true", "file = 'y{host}'"), "");
}

TEST(DryRun, NeverStatesLessSpaceThanTheRunCanTake) {
  const auto closing = [](const std::string& tests) {
    const std::string text = render_dry_run(plan_for_two_hosts(tests));
    return text.substr(text.rfind(" host"));
  };
  EXPECT_THAT(closing(test_of("disk", "size = '1m'\nsaturate = true")),
              HasSubstr("needing 2 GiB of space at most; a search"));
  EXPECT_THAT(closing(test_of("disk", "size = 'auto'")), HasSubstr("most of the free space"));
  EXPECT_THAT(closing(test_of("disk", "size = '1m'\nkeep = 'k'") + test_of("disk", "size = '2m'")),
              HasSubstr("needing 6 MiB of space at most."));
}

}  // namespace
}  // namespace lockstep::sim
