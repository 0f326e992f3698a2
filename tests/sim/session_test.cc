#include "controller/session/session.h"

#include <malloc.h>

#include <cstdlib>

#include "common/units.h"
#include "controller/analysis/measure.h"
#include "controller/session/execute.h"
#include "tests/sim/scripted_fleet.h"
#include "tests/unit/support.h"

namespace lockstep::sim {
namespace {

size_t heap_in_use() {
#if __GLIBC_PREREQ(2, 33)
  const auto heap = ::mallinfo2();
#else
  const auto heap = ::mallinfo();
#endif
  return heap.uordblks + heap.hblkhd;
}

using testing::ElementsAre;
using testing::HasSubstr;

// A step that measures `phases` times on all of its hosts.
Step step_of(int phases, const Group& shape = {.duration = 3s}) {
  return {.run = [=](Session& session) {
    for (int phase = 0; phase < phases; ++phase) {
      Group group = shape;
      group.test = "test." + std::to_string(phase);
      group.unit = Unit::kOpsPerSecond;
      for (const size_t host : session.live_hosts())
        group.jobs.push_back({host, pack(pb::ObserveJob())});
      session.publish(measure(group, session.run(group)));
    }
  }};
}

std::vector<std::string> figures_of(const pb::Result& result) {
  std::vector<std::string> figures;
  for (const pb::Measurement& m : result.results()) {
    const std::string name =
        m.params().contains("name") ? m.params().at("name").string_value() + " " : "";
    figures.push_back(name + m.test() + " " +
                      (m.has_value() ? std::to_string(std::lround(m.value())) : "none"));
  }
  return figures;
}

Agenda short_beside_long(bool once) {
  return {{.parts = {{"short", {0}, {step_of(1)}, once}, {"long", {0, 1}, {step_of(3)}}},
           .concurrency = Concurrency::kTogether}};
}

std::vector<int> groups_prepared(const ScriptedFleet::Agent& agent) {
  std::vector<int> counts;
  counts.reserve(agent.prepared.size());
  for (const pb::Prepare& prepare : agent.prepared) counts.push_back(prepare.groups_size());
  return counts;
}

TEST(Session, AShorterTestKeepsTheLongerCompanyUnrecorded) {
  ScriptedFleet fleet(2);
  EXPECT_THAT(
      figures_of(result_of(fleet, short_beside_long(false))),
      ElementsAre("short test.0 1000", "long test.0 2000", "long test.1 2000", "long test.2 2000"));
  EXPECT_THAT(groups_prepared(fleet.agents[0]), ElementsAre(2, 2, 2));
}

TEST(Session, ATestThatRunsOnceDoesNotGoAgain) {
  ScriptedFleet fleet(2);
  EXPECT_EQ(result_of(fleet, short_beside_long(true)).results_size(), 4);
  EXPECT_THAT(groups_prepared(fleet.agents[0]), ElementsAre(2, 1, 1));
}

TEST(Session, AnErrorInOneTestEndsThoseBesideIt) {
  ScriptedFleet fleet(2);
  Agenda agenda = short_beside_long(false);
  agenda[0].parts[0].steps.push_back({.run = [](Session&) { throw failure("broken"); }});
  const pb::Result result = result_of(fleet, agenda);
  EXPECT_EQ(result.status(), "failed");
  EXPECT_EQ(result.errors(0).message(), "broken");
}

TEST(Session, ALostHostTakesOnlyItsOwnGroupsFigure) {
  ScriptedFleet fleet(3);
  fleet.on_interval = [&](uint64_t index) {
    if (index == 1) fleet.crash(1);
  };
  const Agenda agenda = {{.parts = {{"a", {0}, {step_of(1)}}, {"b", {1, 2}, {step_of(1)}}}}};
  std::vector<std::string> totals;
  const Watchers watchers{.on_interval = [&](const SeriesRow& row) {
    if (row.group.params.text("name") == "b")
      totals.push_back(row.host + " " + format_count(row.interval.figures.ops_per_s));
  }};
  const pb::Result result = result_of(fleet, agenda, {.patience = {.keep_going = true}}, watchers);
  EXPECT_THAT(figures_of(result), ElementsAre("a test.0 1000", "b test.0 none"));
  EXPECT_THAT(totals, ElementsAre("all 2k", "all 2k", "survivors 1k"));
  EXPECT_EQ(result.results(1).series().survivors_from_s(), 2);
}

TEST(Session, LosingAnIdleHostLeavesTheHeadline) {
  ScriptedFleet fleet(2);
  fleet.on_interval = [&](uint64_t index) {
    if (index == 0) fleet.crash(1);
  };
  const pb::Result result =
      result_of(fleet, agenda_of({step_of(1)}, 1), {.patience = {.keep_going = true}});
  EXPECT_THAT(figures_of(result), ElementsAre("test.0 1000"));
  EXPECT_EQ(result.errors(0).host(), "h1");
}

Agenda timed_beside_background() {
  return {{.parts = {{"timed", {0}, {step_of(2, {.duration = 4s})}},
                     {"background", {1}, {step_of(2, {.duration = 1h})}}},
           .concurrency = Concurrency::kTogether}};
}

TEST(Session, ABackgroundLoadEndsWhenTheLostTestBesideItWouldHave) {
  ScriptedFleet fleet(2);
  fleet.on_interval = [&](uint64_t index) {
    if (index == 1 && fleet.agents[1].prepared.size() == 1) fleet.crash(0);
  };
  const pb::Result result =
      result_of(fleet, timed_beside_background(), {.patience = {.keep_going = true}});
  ASSERT_THAT(figures_of(result), ElementsAre("timed test.0 none", "background test.0 1000",
                                              "timed test.1 none", "background test.1 1000"));
  for (const int place : {1, 3}) {
    EXPECT_NEAR(result.results(place).window_s(), 4, 2);
    EXPECT_EQ(result.results(place).findings(0).code(), "company-left");
  }
  EXPECT_EQ(result.errors(0).host(), "h0");
}

TEST(Session, AnInterruptStillNamesTheHostsThatWereLost) {
  ScriptedFleet fleet(2);
  fleet.on_interval = [&](uint64_t index) {
    if (index == 1) fleet.crash(0);
    fleet.stop_wanted = index == 3;
  };
  const pb::Result result = result_of(fleet, agenda_of({step_of(1, {.duration = 1h})}, 2),
                                      {.patience = {.keep_going = true}});
  ASSERT_EQ(result.errors_size(), 1);
  EXPECT_EQ(result.errors(0).host(), "h0");
}

TEST(Session, ASearchMakesItsTrialsInCompanyAndOnlyWhatIsRecordedLeavesNotes) {
  ScriptedFleet fleet(1);
  const Step search{.run = [](Session& session) {
    for (int trial = 0; trial < 3; ++trial) {
      session.run({.jobs = {{0, pack(pb::ObserveJob())}},
                   .duration = 1s,
                   .role = Role::kProbe,
                   .purpose = "trying"});
    }
    step_of(1).run(session);
  }};
  int passes = 0;
  const Step background{.run = [&](Session& session) {
    step_of(1).run(session);
    session.note_on_figures("pass " + std::to_string(++passes));
  }};
  const pb::Result result =
      result_of(fleet, {{.parts = {{"search", {0}, {search}}, {"background", {0}, {background}}},
                         .concurrency = Concurrency::kTogether}});
  EXPECT_THAT(groups_prepared(fleet.agents[0]), ElementsAre(2, 2, 2, 2));
  EXPECT_THAT(figures_of(result), ElementsAre("search test.0 1000", "background test.0 1000"));
  EXPECT_EQ(result.results(1).window_s(), 3);
  EXPECT_THAT(result.notes(), ElementsAre("background, together: pass 4"));
}

TEST(Session, APauseLastsAndNoticesALostHost) {
  ScriptedFleet fleet(1);
  const Instant began = fleet.now();
  EXPECT_EQ(result_of(fleet, agenda_of({{.run = [](Session& s) { s.pause(5min); }}}, 1)).status(),
            "ok");
  EXPECT_NEAR(to_seconds(fleet.now() - began), 300, 1);
  const Step crashing{.run = [&](Session& session) {
    fleet.crash(0);
    session.pause(24h);
  }};
  EXPECT_EQ(result_of(fleet, agenda_of({crashing}, 1)).errors(0).message(), "crashed");
  EXPECT_LT(fleet.now() - began, 10min);
}

TEST(Session, AStopRuleEndsThePhase) {
  ScriptedFleet fleet(2);
  const Group shape{.duration = 1h,
                    .stop_rule = [](const pb::Series& series) { return series.end_s() >= 5; }};
  EXPECT_EQ(result_of(fleet, agenda_of({step_of(1, shape)}, 2)).results(0).window_s(), 6);
}

TEST(Session, AnInterruptedPhaseKeepsItsSeries) {
  ScriptedFleet fleet(2);
  fleet.on_interval = [&](uint64_t index) { fleet.stop_wanted = index == 4; };
  const pb::Result result = result_of(fleet, agenda_of({step_of(1, {.duration = 1h})}, 2));
  EXPECT_EQ(result.status(), "interrupted");
  EXPECT_THAT(result.results(0).series().ops_per_s(), ElementsAre(2000, 2000, 2000, 2000));
}

// LOCKSTEP_SOAK_INTERVAL=1s runs it with the default interval, which takes minutes.
TEST(Session, ADayOfAThousandHostsTakesFlatMemoryAndKeepsItsSpike) {
  const char* chosen = std::getenv("LOCKSTEP_SOAK_INTERVAL");
  const Nanos interval = parse_duration(chosen != nullptr ? chosen : "2m");
  const auto intervals = static_cast<uint64_t>(24h / interval);
  ScriptedFleet fleet(1000);
  fleet.longest = [&](size_t host, uint64_t index) {
    return host == 7 && index == intervals / 3 ? Nanos(300ms) : 1ms;
  };
  std::vector<size_t> heap_bytes;
  fleet.on_interval = [&](uint64_t index) {
    if (index % (intervals / 24) == 1) heap_bytes.push_back(heap_in_use());
  };
  const pb::Result result =
      result_of(fleet, agenda_of({step_of(1, {.duration = 24h})}, 1000), {.interval = interval});

  ASSERT_THAT(figures_of(result), ElementsAre("test.0 1000000"));
  EXPECT_LE(std::ranges::max(heap_bytes), heap_bytes[0] + kMiB);
  RecordProperty("most_heap_bytes", std::to_string(std::ranges::max(heap_bytes)));
  const pb::Series& series = result.results(0).series();
  EXPECT_LE(series.max_ns_size(), 512);
  EXPECT_EQ(series.end_s(), 86400);
  EXPECT_EQ(std::ranges::count(series.max_ns(), 3e8), 1);
  EXPECT_EQ(series.max_ns(static_cast<int>(28800 / series.step_s())), 3e8);
}

}  // namespace
}  // namespace lockstep::sim
