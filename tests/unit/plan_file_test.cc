#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include "controller/frontends/plan_file/document.h"
#include "controller/frontends/plan_file/plan_file.h"
#include "controller/report/live_frame.h"
#include "controller/report/table.h"
#include "controller/run/check.h"
#include "controller/run/live_state.h"
#include "controller/run/read_check.h"
#include "controller/run/run_plan.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

pb::Result result_to_judge() {
  pb::Result result;
  const auto status = google::protobuf::util::JsonStringToMessage(R"({"status": "ok", "results": [
    {"test": "disk.read", "params": {"block": 4096}, "unit": "B/s", "value": 4096000, "ops_per_s": 1000,
     "latency_ns": {"p99": 2e6}, "findings": [{"code": "straggler"}],
     "hosts": [{"name": "a", "value": 100}, {"name": "b", "value": 70}, {"name": "c", "value": 110}]},
    {"test": "disk.read", "params": {"block": 1048576}, "unit": "B/s", "value": 104857600},
    {"test": "disk.write", "unit": "B/s", "value": 1e9, "findings": [{"code": "unflushed"}]},
    {"test": "disk.copy", "unit": "B/s"},
    {"test": "net.rtt", "unit": "ns", "value": 50000,
     "hosts": [{"name": "a", "value": 50}, {"name": "b", "value": 50}, {"name": "c", "value": 100}]},
    {"test": "cpu.flops", "unit": "FLOP/s", "value": 2e10}]})",
                                                                  &result);
  EXPECT_TRUE(status.ok());
  return result;
}

Check first_check_in(const std::string& entry, const Plan& plan) {
  const Options options = run_options();
  Settings flags(options);
  flags.arguments = {"plan.toml"};
  const PlanFile file = read_plan_text("[[test]]\nfamily = 'os'\n[[check]]\n" + entry, flags);
  CheckSubjects subjects;
  for (const Step& step : plan) subjects.add(step);
  return read_check(file.spec.checks(0), subjects, file.origins, "check/0");
}

std::string verdict_on(const std::string& test, const std::string& condition,
                       const pb::Result& result = result_to_judge()) {
  const std::string entry = "test = '" + test + "'\n" + condition;
  const auto measured = std::ranges::find(result.results(), test, &pb::Measurement::test);
  PlannedTest planned{test};
  for (const Unit unit : {Unit::kNanoseconds, Unit::kFlopsPerSecond}) {
    if (measured != result.results().end() && measured->unit() == unit_symbol(unit))
      planned.unit = unit;
  }
  const pb::Verdict verdict = judge(first_check_in(entry, {Step{.tests = {planned}}}), result);
  return (verdict.passed() ? "pass: " : "fail: ") + verdict.detail();
}

TEST(Checks, EverySelectedFigureMustMeetTheLimit) {
  EXPECT_EQ(verdict_on("disk.read", "at-least = '100MiB/s'"), "fail: 3.91 MiB/s (block 4 KiB)");
  EXPECT_EQ(verdict_on("disk.read", "at-least = '100MiB/s'\nwhere.block = '1m'"),
            "pass: 100 MiB/s");
  EXPECT_EQ(verdict_on("disk.read", "at-least = '101MiB/s'\nwhere.block = '1m'"),
            "fail: 100 MiB/s");
  EXPECT_EQ(verdict_on("disk.read", "at-least = '1000iops'\nwhere.block = 4096"), "pass: 1k op/s");
  EXPECT_EQ(verdict_on("disk.read", "p99-at-most = '2ms'\nwhere.block = '4k'"), "pass: 2 ms");
  EXPECT_EQ(verdict_on("disk.read", "p99-at-most = '1ms'\nwhere.block = '4k'"), "fail: 2 ms");
  EXPECT_EQ(verdict_on("net.rtt", "at-most = '49us'"), "fail: 50 µs");
  EXPECT_EQ(verdict_on("cpu.flops", "at-least = '19 GFLOP/s'"), "pass: 20 GFLOP/s");
}

TEST(Checks, ACapitalBIsBytesAndTheFigureIsShownInThePromisesUnit) {
  const auto at_least = [](const std::string& limit) {
    return verdict_on("disk.read", "where.block = '1m'\nat-least = '" + limit + "'");
  };
  EXPECT_EQ(at_least("105MBps"), "fail: 100 MiB/s = 104.9 MBps");
  EXPECT_EQ(at_least("105MB/s"), "fail: 100 MiB/s = 104.9 MB/s");
  EXPECT_EQ(at_least("839Mb/s"), "fail: 100 MiB/s = 838.9 Mb/s");
  EXPECT_EQ(at_least("104MBps"), "pass: 100 MiB/s = 104.9 MBps");
  EXPECT_EQ(at_least("104MB/s"), "pass: 100 MiB/s = 104.9 MB/s");
  EXPECT_EQ(at_least("838Mb/s"), "pass: 100 MiB/s = 838.9 Mb/s");
}

pb::Verdict verdict_on_reads(const std::string& condition) {
  return judge(first_check_in("test = 'disk.read'\nwhere.block = '4k'\n" + condition,
                              {Step{.tests = {{"disk.read"}}}}),
               result_to_judge());
}

TEST(Checks, APromiseIsShownAsItWasWritten) {
  EXPECT_EQ(verdict_on_reads("at-least = '60 MB/s'").promised(), "at least 60 MB/s");
  EXPECT_EQ(verdict_on_reads("at-least = '1.2345GB/s'").promised(), "at least 1.2345GB/s");
  EXPECT_EQ(verdict_on_reads("at-least = '500m'").promised(), "at least 500m (500 MiB/s)");
  EXPECT_EQ(verdict_on_reads("ops-at-least = 12345").promised(), "at least 12345 op/s");
  EXPECT_EQ(verdict_on_reads("p99-at-most = '1234us'").promised(), "p99 at most 1234us");
  EXPECT_EQ(verdict_on_reads("no-host-under = 82.25").promised(),
            "no host under 82.25% of the median");
}

TEST(Checks, EveryMarginIsAShareOfThePromise) {
  EXPECT_NEAR(verdict_on_reads("no-host-under = '50%'").margin(), 0.4, 1e-9);
  EXPECT_NEAR(verdict_on_reads("ops-at-least = 500").margin(), 1, 1e-9);
  EXPECT_NEAR(verdict_on_reads("p99-at-most = '4ms'").margin(), 0.5, 1e-9);
}

pb::Result result_from(const std::string& measurements) {
  pb::Result result;
  const std::string json = R"({"status": "ok", "results": [)" + measurements + "]}";
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(json, &result).ok());
  return result;
}

TEST(Checks, TheWorstIntervalIsAWholeOneWithAllAtWork) {
  const pb::Result result = result_from(R"({"test": "disk.read", "unit": "B/s", "value": 1000,
    "ops_per_s": 10, "timeline": {"wall_s": 3.5}, "series": {"step_s": 1, "end_s": 5,
    "least_rate": [1200, 600, 1200, 100, 1], "most_rate": [1200, 600, 1200, 100, 1],
    "p99_ns": [1e6, 8e6, 1e6, 9e9, 9e9]}})");
  const auto on = [&](const std::string& check) { return verdict_on("disk.read", check, result); };
  EXPECT_EQ(on("worst-interval-at-least = '600B/s'"), "pass: 600 B/s from 1 s");
  EXPECT_EQ(on("worst-interval-at-least = '61%'"), "fail: 60% from 1 s");
  EXPECT_EQ(on("worst-interval-at-least = '7iops'"), "fail: 6 op/s from 1 s");
  EXPECT_EQ(on("worst-interval-p99-at-most = '7ms'"), "fail: 8 ms");
  EXPECT_THAT(verdict_on("net.rtt", "worst-interval-p99-at-most = '1s'"),
              HasSubstr("fail: it has under"));
}

TEST(Checks, InterferenceIsHowManyTimesWorse) {
  const pb::Result result = result_from(R"(
    {"test": "disk.read", "params": {"company": "alone"}, "unit": "B/s", "value": 900},
    {"test": "disk.read", "params": {"company": "together"}, "unit": "B/s", "value": 300},
    {"test": "net.rtt", "params": {"company": "alone"}, "unit": "ns", "value": 100},
    {"test": "net.rtt", "params": {"company": "together"}, "unit": "ns", "value": 150})");
  EXPECT_THAT(verdict_on("disk.read", "interference-at-most = 2", result),
              HasSubstr("fail: 3.00 times"));
  EXPECT_THAT(verdict_on("net.rtt", "interference-at-most = 2", result),
              HasSubstr("pass: 1.50 times"));
}

TEST(Checks, HostsAndFindings) {
  EXPECT_EQ(verdict_on("disk.read", "no-host-under = '80%'\nwhere.block = '4k'"), "fail: b at 70%");
  EXPECT_EQ(verdict_on("disk.read", "no-host-under = 70\nwhere.block = '4k'"), "pass: b at 70%");
  EXPECT_EQ(verdict_on("net.rtt", "no-host-under = 80"), "fail: c at 50%");
  EXPECT_EQ(verdict_on("disk.read", "no-findings = true"), "fail: straggler (block 4 KiB)");
  EXPECT_EQ(verdict_on("net.rtt", "no-findings = true"), "pass: none");
}

TEST(Checks, AMeshIsAsGoodAsItsSlowestPair) {
  pb::Result result;
  const char* json = R"({"status": "ok", "results": [{
      "test": "net.bandwidth", "unit": "B/s", "value": 125e6, "params": {"pattern": "mesh"},
      "pairs": [{"from": "a", "to": "b", "value": 125e6}, {"from": "b", "to": "a", "value": 5e6}]
  }]})";
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(json, &result).ok());
  EXPECT_EQ(verdict_on("net.bandwidth", "at-least = '500mbit'", result),
            "fail: 40 Mbit/s for b -> a, the slowest pair");
}

TEST(Checks, AMisspeltParameterIsRefused) {
  EXPECT_THAT(error_from([] { verdict_on("disk.read", "no-findings = true\nwhere.blok = '4k'"); }),
              testing::AllOf(HasSubstr("line 6"), HasSubstr("block")));
}

TEST(Checks, ALimitMustSuitEveryTestThatItCovers) {
  const Plan plan = {Step{.tests = {{"mem.read"}, {"mem.latency", Unit::kNanoseconds, false}}},
                     Step{.tests = {{"mem.caches", Unit::kBytes, false}}}};
  const auto read = [&](const std::string& text) { return first_check_in(text, plan); };
  const auto refusal = [&](const std::string& text) { return error_from([&] { read(text); }); };
  EXPECT_THAT(refusal("test = 'mem.read'\nat-most = '5ms'"),
              testing::AllOf(HasSubstr("line 5"), HasSubstr("mem.read is measured in B/s")));
  EXPECT_THAT(refusal("test = 'mem'\nat-least = '1g'"), HasSubstr("mem.latency is measured in ns"));
  EXPECT_THAT(refusal("test = 'mem.latency'\nat-least = '1iops'"), HasSubstr("80us"));
  EXPECT_THAT(refusal("test = 'mem.caches'\nat-least = '1m/s'"), HasSubstr("32MiB"));
  EXPECT_EQ(read("test = 'mem'\nat-least = '1g'\nwhere.block = '4k'").unit, Unit::kBytesPerSecond);
  EXPECT_EQ(read("test = 'mem.read'\nat-least = '1iops'").unit, Unit::kOpsPerSecond);
  EXPECT_EQ(read("test = 'mem.caches'\nat-least = '1MiB'").unit, Unit::kBytes);
}

TEST(Checks, NothingPassesForWantOfATrueFigure) {
  EXPECT_EQ(verdict_on("disk.write", "at-least = '1k'"), "fail: 953.7 MiB/s, but unflushed");
  EXPECT_EQ(verdict_on("disk.copy", "no-findings = true"), "fail: no figure");
  EXPECT_EQ(verdict_on("mem.read", "no-findings = true"), "fail: no such figure was measured");
  EXPECT_EQ(verdict_on("cpu.flops", "p99-at-most = '1s'"), "fail: it has no latencies");
  EXPECT_THAT(verdict_on("net.rtt", "at-least = '1iops'"), HasSubstr("fail: its figure is in ns"));
  pb::Result interrupted = result_to_judge();
  interrupted.set_status("interrupted");
  EXPECT_EQ(verdict_on("net.rtt", "at-most = '1s'", interrupted),
            "fail: 50 µs, but the run is incomplete");
}

TEST(PlanDocument, BracketsInTextAreNotNesting) {
  const std::string brackets(40, '[');
  const PlanNode root =
      parse_plan_document(fmt::format("# {0}\na = \"\\\"{0}\"\nb = '''{0}''''", brackets));
  EXPECT_EQ(root.find("a")->text, "\"" + brackets);
  EXPECT_EQ(root.find("b")->text, brackets + "'");
}

TEST(PlanDocument, ReadsAsPeopleSaveIt) {
  const PlanNode root = parse_plan_document("# it's\ra\u00A0=\u00A0'x\u00A0y'\rb = 00:10:00\r");
  EXPECT_EQ(root.find("a")->text, "x\u00A0y");
  EXPECT_EQ(root.find("b")->text, "00:10:00");
  EXPECT_EQ(root.find("b")->line, 3);
  EXPECT_THAT(error_from([] { parse_plan_document("// ours\n{}"); }),
              testing::HasSubstr("no comments"));
}

RC_GTEST_PROP(PlanDocument, AnyTextIsReadOrRefusedWithItsLine, ()) {
  const std::vector<std::string> pieces = {"{", "}", "[",  "]", "\"", "'", "\\",     ":",   ",",
                                           "=", ".", "\n", "#", "a",  "1", "\"k\":", "true"};
  std::string text;
  for (const auto& piece :
       *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces))) {
    text += piece;
  }
  const std::string error = error_from([&] { parse_plan_document(text); });
  RC_ASSERT(error == "no error" || error.starts_with("line "));
}

Activity three_hosts_at_work() {
  return {.label = "disk.read",
          .stage = "running",
          .unit = Unit::kBytesPerSecond,
          .rate = 210,
          .hosts = {{"a", 100, 0s, true}, {"b\033[2J", 10, 0s, true}, {"c", 100, 0s, true}}};
}

TEST(LiveFrame, NamesTheSlowestHostOrThoseStalled) {
  Activity activity = three_hosts_at_work();
  EXPECT_THAT(frame_lines({activity, 0.5, {0, 100, 210}}, 50, false),
              testing::ElementsAre("━━━━━·····  50%  disk.read  running", "210 B/s       ▁▄█",
                                   R"(slowest: b\x1b[2J 10 B/s; median 100 B/s)"));
  activity.hosts[2].stalled = 7s;
  EXPECT_EQ(frame_lines({activity}, 50, false).back(), "c stalled in I/O for 7 s");
}

TEST(LiveFrame, AServiceSendsTheMedianOfAllHostsBesideTheWorst) {
  Activity activity = three_hosts_at_work();
  activity.hosts.assign(3000, {"a", 100, 0s, true});
  activity.hosts.resize(4000, {"b", 10, 0s, true});
  EXPECT_THAT(frame_lines({activity_of(live_state_of(activity))}, 200, false).back(),
              testing::EndsWith("median 100 B/s"));
}

TEST(LiveFrame, ANetworkRateIsInBitsAsInTheSummary) {
  const Activity activity{
      .label = "warm-up", .test = "net.bandwidth", .unit = Unit::kBytesPerSecond, .rate = 125e6};
  EXPECT_EQ(plain_line(activity), "warm-up  1 Gbit/s");
}

RC_GTEST_PROP(LiveFrame, FitsAnyWidth, (uint8_t columns)) {
  const Activity activity = three_hosts_at_work();
  for (const std::string& line :
       frame_lines({activity, 1, std::deque<double>(300, 1.0)}, columns, false)) {
    RC_ASSERT(display_width(line) <= columns);
  }
}

}  // namespace
}  // namespace lockstep
