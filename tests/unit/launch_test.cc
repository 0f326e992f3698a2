#include <gtest/gtest.h>
#include <unistd.h>

#include "common/transport.h"
#include "controller/fleet/launcher.h"
#include "controller/fleet/links.h"
#include "controller/service/admission.h"

namespace lockstep {
namespace {

// A service probes hosts on one thread while another hands the environment to a new process.
TEST(Links, LeaveTheEnvironmentAloneOnceGrpcIsConfigured) {
  const auto variables = [] {
    std::vector<std::string> all;
    for (char* const* variable = environ; *variable != nullptr; ++variable)
      all.emplace_back(*variable);
    return all;
  };
  ::unsetenv("GRPC_DNS_RESOLVER");
  configure_grpc();
  const std::vector<std::string> before = variables();
  EXPECT_TRUE(find_running_agents({}, std::nullopt).empty());
  const Links links({}, std::nullopt);
  EXPECT_EQ(variables(), before);
}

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
