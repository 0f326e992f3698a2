#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/measure.h"
#include "controller/frontends/iozone/client_file.h"
#include "controller/frontends/iozone/figures.h"
#include "controller/frontends/iozone/places.h"
#include "controller/frontends/iozone/text.h"
#include "controller/frontends/iozone/translate.h"
#include "controller/run/expand_plan.h"
#include "tests/unit/support.h"

namespace lockstep::iozone {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

Request request_for(const std::string& flags) { return parse_request(split_words(flags)); }

std::string refusal_for(const std::string& flags) {
  return error_from([&] { request_for(flags); });
}

// Its cells, first and last, its passes, and how the first pass is done.
std::string summary_of(const Request& request) {
  const pb::TestSpec test = plan_of(request).tests(0);
  Settings settings(family_named(test.family()).options);
  for (const auto& [name, value] : test.options()) settings.set(name, value);
  settings.arguments.assign(test.targets().begin(), test.targets().end());
  const PassSetup setup(settings, 2);
  const std::vector<Cell>& cells = setup.cells;
  const pb::FileJob job = setup.job(*setup.passes.front(), cells.front());
  std::string text =
      fmt::format("{} cells {}/{}..{}/{} x{}, {} passes, {}", cells.size(), cells.front().file_kib,
                  cells.front().record_kib, cells.back().file_kib, cells.back().record_kib,
                  cells.back().workers, setup.passes.size(), job.engine().name());
  if (job.engine().depth() > 1) text += fmt::format(" {}", job.engine().depth());
  if (job.engine().direct()) text += " direct";
  if (job.durability().sync_open() == pb::FileJob::FULL_SYNC) text += " O_SYNC";
  if (job.durability().flush()) text += " flush";
  if (job.durability().close_on_clock()) text += " close";
  return text + (request.cluster() ? " cluster" : "");
}

TEST(Iozone, PublishedCommandLinesGiveTheRightPlans) {
  const std::vector<std::string> expected = {
      "146 cells 64/4..524288/16384 x1, 13 passes, sync close",
      "1 cells 1024/64..1024/64 x2, 13 passes, sync cluster",
      "126 cells 64/4..524288/16384 x1, 13 passes, sync",
      "1 cells 524288/4..524288/4 x1, 2 passes, sync O_SYNC flush",
      "5 cells 102400/4..102400/16384 x1, 6 passes, sync direct flush",
      "2 cells 102400/4..102400/1024 x1, 6 passes, sync direct flush",
      "126 cells 64/4..524288/16384 x1, 4 passes, sync flush close",
      "9 cells 4194304/64..4194304/16384 x1, 6 passes, sync flush",
      "104 cells 16384/4..2097152/16384 x1, 13 passes, sync direct flush",
      "15 cells 131072/1..131072/16384 x1, 4 passes, sync direct",
      "184 cells 4/1..2097152/1024 x1, 13 passes, sync flush",
      "1 cells 524288/64..524288/64 x1, 2 passes, sync",
      "153 cells 64/4..4194304/16384 x1, 4 passes, sync",
      "1 cells 2000000/64..2000000/64 x1, 2 passes, sync",
      "1 cells 1048576/1024..1048576/1024 x1, 2 passes, sync O_SYNC",
      "1 cells 4194304/256..4194304/256 x1, 6 passes, sync flush close",
      "14 cells 64/64..524288/64 x1, 6 passes, sync flush close",
      "1 cells 102400/4..102400/4 x5, 13 passes, sync",
      "1 cells 1024/1..1024/1 x4, 4 passes, sync",
      "1 cells 1048576/16..1048576/16 x1, 4 passes, sync flush close",
      "1 cells 1048576/256..1048576/256 x12, 4 passes, sync direct",
      "1 cells 16777216/1024..16777216/1024 x1, 6 passes, posixaio 64",
      "1 cells 1048576/4..1048576/4 x1, 2 passes, sync",
      "1 cells 2097152/64..2097152/64 x2, 1 passes, sync flush close cluster",
      "1 cells 1048576/4..1048576/4 x4, 4 passes, sync direct flush close cluster",
      "1 cells 16777216/1024..16777216/1024 x4, 2 passes, sync direct flush close cluster",
      "126 cells 64/4..524288/16384 x1, 13 passes, sync",
  };
  const TemporaryDirectory directory;
  const std::string clients = directory.write("clients", "a /d p\nb /d p\na /d p\nb /d p\n");
  std::ifstream commands(std::string(source_directory()) + "/tests/e2e/iozone/commands.txt");
  std::vector<std::string> summaries;
  for (std::string line; std::getline(commands, line);) {
    std::vector<std::string> words = split_words(line.substr(line.find(' ')));
    if (const auto flag = std::ranges::find(words, "-+m"); flag != words.end()) flag[1] = clients;
    if (const auto flag = std::ranges::find(words, "-U"); flag != words.end()) flag[1] = "/proc";
    summaries.push_back(summary_of(parse_request(words)));
  }
  EXPECT_THAT(summaries, testing::ElementsAreArray(expected));
}

TEST(Iozone, WhatIozoneMisreadsIsTakenAsMeantWithAWarning) {
  const std::map<std::string, uint64_t> sizes = {
      {"-s 8000MB", 8'192'000}, {"-s 1.5m", 1536}, {"-s1t", 1 << 30},  {"-s 2 GB", 2 << 20},
      {"\u2013s 64", 64},       {"-s 64 +Z", 64},  {"-s 64 -g 1m", 64}};
  for (const auto& [flags, kib] : sizes) {
    EXPECT_THAT(request_for(flags).file_sizes, ElementsAre(kib)) << flags;
    EXPECT_FALSE(request_for(flags).warnings.empty()) << flags;
  }
  EXPECT_THAT(record_axis(request_for("-s 1m -r 16 -r 4 -r 32")), ElementsAre(4, 16, 32));
  EXPECT_THAT(request_for("-i 0 1 2").tests, ElementsAre(0, 1, 2));
  EXPECT_TRUE(request_for("-a +u").has("+u"));
  EXPECT_EQ(places_of(request_for("-a /tmp")).front().path(), "/tmp/iozone.tmp");
  EXPECT_THAT(request_for("-i0 -i8").warnings, Contains(HasSubstr("test 8 needs workers")));
  EXPECT_TRUE(request_for("-Rab out.xls -s4g -r 64K -i0").warnings.empty());
}

TEST(Iozone, OperandsThatIozoneReadsLenientlyAreTakenWithAWarning) {
  EXPECT_THAT(request_for("-i0 -i4-").tests, ElementsAre(0, 4));
  EXPECT_THAT(request_for("-i 0,1,").tests, ElementsAre(0, 1));
  EXPECT_THAT(request_for("-t 2x").worker_counts, ElementsAre(2));
  EXPECT_THAT(request_for("-s 1m,").file_sizes, ElementsAre(1024));
  EXPECT_THAT(request_for("-t -T").worker_counts, ElementsAre(8));
  EXPECT_TRUE(request_for("-t -T").has("T"));
  for (const char* flags : {"-i0 -i4-", "-t 2x", "-s 1m,", "-t -T"}) {
    EXPECT_THAT(request_for(flags).warnings, ElementsAre(HasSubstr("is taken as"))) << flags;
  }
  EXPECT_THAT(refusal_for("-j -e"), HasSubstr("-j lacks"));
  EXPECT_THAT(refusal_for("-i 13-"), HasSubstr("-i 13-:"));
}

TEST(Iozone, RefusalsNameTheFlag) {
  const std::map<std::string, std::string> refusals = {{"-t 2 -a", "-t and -a"},
                                                       {"-u 2 -U /mnt", "-u and -U"},
                                                       {"-B -H 2", "-B and -H"},
                                                       {"-t 3 -F a b", "-F names 2"},
                                                       {"-a -n 2m -g 1m", "-n is above -g"},
                                                       {"-+Z", "-+Z (a fixed"},
                                                       {"-9", "-9 is not"},
                                                       {"-s", "-s lacks"},
                                                       {"-f -e", "-f lacks"},
                                                       {"-s big", "-s big:"},
                                                       {"-i 13", "-i 13:"},
                                                       {"-s 4 -r 8", "lower -r"},
                                                       {"-s 1g -r 32m", "at most 16m"},
                                                       {"-t 1025", "-t 1025:"},
                                                       {"-+E -f x -i 0", "-+E only"},
                                                       {"-i 8", "test 8 needs"},
                                                       {"-l 3 -u 2", "-l is above"}};
  for (const auto& [flags, words] : refusals) EXPECT_THAT(refusal_for(flags), HasSubstr(words));
}

TEST(Iozone, ClientFilesReadAsPeopleSaveThem) {
  const TemporaryDirectory directory;
  const std::vector<Client> clients = read_client_file(directory.write(
      "c", "\xEF\xBB\xBF# hosts\r\n\r\n a\t/x  /bin/iozone \r\nb /y p f # slow\r\nA /z p"));
  ASSERT_EQ(clients.size(), 3);
  EXPECT_EQ(clients[0].program, "/bin/iozone");
  EXPECT_EQ(clients[1].file, "f");
  EXPECT_EQ(clients[2].host, "a");
  EXPECT_THAT(error_from([&] { read_client_file(directory.write("c", "\na /x\n")); }),
              HasSubstr("line 2 has 2 fields"));
}

TEST(Iozone, ThroughputFiguresFollowIozonesDefinitions) {
  Request request = request_for("-t 3 -s 1m -r 64 -i 0 -C");
  request.clients = {{"a", "", "", ""}, {"b", "", "", ""}, {"a", "", "", ""}};
  const Pass& pass = *selected_passes(request).front();
  pb::Measurement measurement =
      blank_measurement({.test = pass.work().test(), .params = grid(request).front().params()});
  measurement.set_value(1);
  (*measurement.mutable_evidence())[kUntilSettled] = 4;
  const auto add_worker = [](pb::HostFigure& host, double kib, double seconds) {
    host.add_workers()->set_bytes(kib * kKiB);
    host.mutable_workers()->rbegin()->set_seconds(seconds);
  };
  measurement.add_hosts()->set_name("a");
  measurement.add_hosts()->set_name("b");
  add_worker(*measurement.mutable_hosts(0), 1024, 2);
  add_worker(*measurement.mutable_hosts(0), 256, 1);
  add_worker(*measurement.mutable_hosts(1), 0, 1);

  Figures figures(request);
  figures.add(measurement);
  EXPECT_EQ(figures.find(pass, grid(request).front())->parent_sees, 320);
  EXPECT_EQ(pass_text(request, figures, pass, grid(request).front()),
            "\tTest running:\n"
            "\tChildren see throughput for  3 initial writers \t=     768.00 kB/sec\n"
            "\tMin throughput per process \t\t\t=       0.00 kB/sec \n"
            "\tMax throughput per process \t\t\t=     512.00 kB/sec\n"
            "\tAvg throughput per process \t\t\t=     256.00 kB/sec\n"
            "\tMin xfer \t\t\t\t\t=       0.00 kB\n"
            "\tChild[0] xfer count =    1024.00 kB, Throughput =     512.00 kB/sec\n"
            "\tChild[1] xfer count =       0.00 kB, Throughput =       0.00 kB/sec\n"
            "\tChild[2] xfer count =     256.00 kB, Throughput =     256.00 kB/sec\n\n");
}

RC_GTEST_PROP(Iozone, AnyWordsAreRefusedOrGiveWorkToDo, ()) {
  const std::vector<std::string> vocabulary = split_words(
      "-a -A -z -s -r -n -g -y -q -t -l -u -i -F -f -B -H -E -+k -+n -+x -+ - -- 0 1 2 8 12 64 1m "
      "3k 1.5 g \" -s1 -r2 -t3 -i4");
  const auto words = *rc::gen::scale(
      0.08, rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(vocabulary)));
  try {
    const Request request = parse_request(words);
    RC_ASSERT(!selected_passes(request).empty());
    RC_ASSERT(!grid(request).empty());
    for (const Cell& cell : grid(request)) RC_ASSERT(cell.record_kib <= cell.file_kib);
    RC_ASSERT(expand_plan(plan_of(request)).agenda.at(0).parts.at(0).steps.size() ==
              grid(request).size());
    RC_ASSERT(preamble(request, 0).find('"') == std::string::npos);
  } catch (const Error& error) {
    RC_ASSERT(error.status() == ExitStatus::kBadInput);
  }
}

}  // namespace
}  // namespace lockstep::iozone
