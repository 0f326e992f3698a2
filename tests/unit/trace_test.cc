#include <fmt/format.h>
#include <sstream>

#include "controller/trace/read_trace.h"
#include "controller/trace/script.h"
#include "controller/trace/trace_text.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

std::string as_own_trace(const std::string& text) {
  std::istringstream input(text);
  std::ostringstream output;
  PathTable paths;
  TraceWriter writer(output, paths, false);
  read_trace(input, "t", "", paths, writer);
  return output.str();
}

std::shared_ptr<const Script> compiled(const std::string& text) {
  std::istringstream input(text);
  return compile_trace(input, "t", {});
}

std::string kinds_on_strand(const Script& script, uint32_t strand) {
  std::string kinds;
  script.for_each_part([&](const pb::ScriptPart& part) {
    for (const auto& block : part.blocks()) {
      for (std::string_view rest = block.calls(); block.strand() == strand && !rest.empty();)
        kinds += fmt::format("{} ", take_call(rest).row().name);
    }
  });
  return kinds;
}

// Stored traces must be read by every later release.
constexpr const char* kFormatOneTrace = R"(lockstep-trace 1
name 1 0 "in"
name 2 1 "a"
name 3 0 "out"
1 0 5 open 1 2 1
1 10 5 read 1 4096 4096 8192
1 20 5 open 2 3 14
1 30 5 write 2 0 100
1 40 5 flush 2 0
2 50 5 stat 3 100 1
unseen 0 0
end 11
)";

TEST(Trace, ShowsItsOldFilesAndWhatThreadsShare) {
  const auto script = compiled(kFormatOneTrace);
  EXPECT_EQ(kinds_on_strand(*script, 0), "mkdir open write close ");
  EXPECT_EQ(kinds_on_strand(*script, 2), "await stat ");
  EXPECT_EQ(script->footprint.old_bytes, 8192);
  EXPECT_EQ(script->footprint.cold_bytes, 4096);
  EXPECT_EQ(script->footprint.flushed_bytes, 100);
  EXPECT_EQ(script->footprint.bytes, 3 * 4096);
  EXPECT_EQ(script->behaviour.time_ns, 55);
}

TEST(Trace, IsWrittenAsItIsRead) {
  const std::string once = as_own_trace(kFormatOneTrace);
  EXPECT_EQ(as_own_trace(once), once);
}

// The tracer's cost steps up halfway, as when the program moves to another CPU.
RC_GTEST_PROP(Trace, LeavesOutTheTracersCost, ()) {
  const int think_us = *rc::gen::inRange(500, 5000);
  std::string text = "1 1700000000.000000 open(\"f\", O_RDONLY) = 3 <0.000010>\n";
  int at_us = 10;
  for (const int cost_us : {*rc::gen::inRange(8, 30), *rc::gen::inRange(30, 70)}) {
    for (int call = 1; call <= 1000; ++call) {
      at_us += cost_us + (call % 10 == 0 ? think_us : 0);
      text += fmt::format("1 {}.{:06} read(3, \"\", 1) = 1 <0.{:06}>\n",
                          1700000000 + (at_us / 1000000), at_us % 1000000, cost_us);
      at_us += cost_us;
    }
  }
  RC_ASSERT(std::abs((compiled(text)->behaviour.thinking_ns / (200e3 * think_us)) - 1) < 0.02);
}

TEST(Trace, AParentThatWaitsIsNotTakenToBeAtWork) {
  const auto script = compiled(R"(7 1700000000.000000 vfork( <unfinished ...>
8 1700000000.000100 mkdir("d", 0777) = 0 <0.000010>
7 1700000000.000200 <... vfork resumed>) = 8 <0.000200>
7 1700000000.000210 wait4(-1,  <unfinished ...>
8 1700000001.000000 +++ exited with 0 +++
7 1700000001.000010 <... wait4 resumed>[{WIFEXITED(s) && WEXITSTATUS(s) == 0}], 0, NULL) = 8 <0.999800>
7 1700000001.000030 rmdir("d") = 0 <0.000010>
)");
  EXPECT_NEAR(script->behaviour.time_ns, 1e9, 1e6);
  EXPECT_NEAR(script->behaviour.thinking_ns, 1e9, 1e6);
  EXPECT_EQ(kinds_on_strand(*script, 1), "mark await rmdir ");
}

}  // namespace

}  // namespace lockstep
