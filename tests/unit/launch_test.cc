#include <gtest/gtest.h>

#include "controller/fleet/launcher.h"
#include "controller/service/admission.h"

namespace lockstep {
namespace {

TEST(Launcher, GivesUpOnAllHungTasksAtOnce) {
  std::vector<std::string> tasks(200);
  for (size_t task = 0; task < tasks.size(); ++task) tasks[task] = "n" + std::to_string(task);
  // Waiting for each in turn would take 200 s.
  const Instant too_late = monotonic_now() + 30s;
  Launcher launcher(
      {"sh", "-c", "echo '199: @lockstep-launch port 7'; read -r _"},
      {.silence = 1s, .give_up = [&] { return monotonic_now() > too_late; }, .keep_going = true},
      tasks);
  EXPECT_EQ(launcher.expect("port").back(), "7");
  EXPECT_EQ(launcher.failures().size(), 199);
}

TEST(Reservation, PlacesClashWhereOneLiesWithinAnother) {
  const auto clash = [](const char* one, const char* other) {
    return Reservation{.places = {one}}.clashes_with({.places = {other}});
  };
  EXPECT_TRUE(clash("/mnt/a", "/mnt/a/b"));
  EXPECT_TRUE(clash("/mnt/a", "/"));
  EXPECT_TRUE(clash("nfs://a", "nfs://a"));
  EXPECT_FALSE(clash("/mnt/a", "/mnt/ab"));
  EXPECT_FALSE(clash("nfs://a", "nfs://b"));
}

}  // namespace
}  // namespace lockstep
