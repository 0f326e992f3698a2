#include "common/files.h"
#include "common/units.h"
#include "controller/analysis/repeats.h"
#include "controller/store/json.h"
#include "controller/store/read_result.h"
#include "controller/store/running_result.h"
#include "controller/store/store.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

pb::Result result_under_way() {
  pb::Result result;
  result.set_format(1);
  result.set_status("running");
  result.add_command(R"("results":[],)");
  return result;
}

pb::Measurement figure_of(double value, size_t bulk) {
  pb::Measurement figure;
  figure.set_test("disk.read");
  figure.set_value(value);
  figure.add_notes(std::string(bulk, 'x'));
  return figure;
}

uint64_t bytes_written_by_process() {
  const std::string counters = *read_kernel_file("/proc/self/io");
  return std::stoull(counters.substr(counters.find("wchar:") + 6));
}

TEST(RunningResult, HoldsEveryFigureAfterEachAdditionOrRevision) {
  const TemporaryDirectory folder;
  const std::string path = folder.path() + "/result.json";
  RunningResult running;
  running.add_file(path);
  pb::Result result = result_under_way();
  for (int turn = 0; turn < 60; ++turn) {
    const pb::Measurement figure = figure_of(turn, turn * 7919 % 20'000);
    if (turn % 3 == 2) {
      *result.mutable_results(result.results_size() - 1 - (turn % 2)) = figure;
    } else {
      *result.add_results() = figure;
    }
    if (turn == 50) folder.write("result.json", "somebody else's");
    running.save(result);
    ASSERT_TRUE(read_result(path).SerializeAsString() == result.SerializeAsString()) << turn;
  }
}

TEST(RunningResult, WritesEachFigureAFewTimesAtMost) {
  const TemporaryDirectory folder;
  const std::string path = folder.path() + "/result.json";
  RunningResult running;
  running.add_file(path);
  pb::Result result = result_under_way();
  const uint64_t before = bytes_written_by_process();
  for (int turn = 0; turn < 1000; ++turn) {
    *result.add_results() = figure_of(turn, 4000);
    running.save(result);
  }
  EXPECT_LT(bytes_written_by_process() - before, 4 * std::filesystem::file_size(path));
  EXPECT_EQ(read_result(path).results_size(), 1000);
}

TEST(RunningResult, ASaveThatWasCutShortLosesOnlyItsOwnFigure) {
  const TemporaryDirectory folder;
  const std::string path = folder.path() + "/result.json";
  RunningResult running;
  running.add_file(path);
  pb::Result result = result_under_way();
  for (int turn = 0; turn < 3; ++turn) *result.add_results() = figure_of(turn, 1000);
  running.save(result);
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 500);
  EXPECT_EQ(read_result(path).results_size(), 2);
}

TEST(Store, ADamagedEntryIsAnErrorUntilItsResultIsReadAgain) {
  const TemporaryDirectory folder;
  Store store(History(folder.path()), Store::Index::kOwn);
  const std::string file = History::new_file("abc");
  folder.write("runs/" + file, render_json(result_under_way()));
  store.take_in();
  store.database().run("UPDATE runs SET summary = x'ff'");
  EXPECT_THAT(error_from([&] { store.list({}); }), testing::HasSubstr("an entry is damaged"));
  store.index(file);
  EXPECT_EQ(store.find("last").summary.id(), "abc");
}

TEST(Repeats, RunsOfASmallerFleetAreLeftOut) {
  std::vector<pb::Measurement> runs;
  for (const auto& [clients, value] : {std::pair{4, 400}, {4, 402}, {3, 300}, {3, 301}, {3, 302}}) {
    pb::Measurement& run = runs.emplace_back(figure_of(value, 0));
    (*run.mutable_params())["clients"].set_number_value(clients);
  }
  const pb::Measurement combined = combine_repeats(runs);
  EXPECT_EQ(combined.value(), 401);
  EXPECT_THAT(combined.repeats().values(), testing::ElementsAre(400, 402));
  EXPECT_THAT(combined.notes(), testing::Contains(testing::HasSubstr("3 of the 5 repeats")));
}

}  // namespace
}  // namespace lockstep
