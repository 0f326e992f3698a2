#include "controller/model/common_options.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr uint64_t kLongestPhaseNs = Nanos(30 * 24h).count();

}  // namespace

Option tests_option(const std::vector<std::string>& names, const std::string& fallback) {
  return {"tests", Option::Kind::kChoices, "Work", "Which tests, in order", fallback, names};
}

Option threads_option(const std::string& fallback) {
  return {.name = "threads",
          .kind = Option::Kind::kCount,
          .group = "Work",
          .help = "Workers on each agent",
          .fallback = fallback,
          .most = kMaxThreads,
          .sweeps = true};
}

Option duration_option(const std::string& fallback) {
  return {.name = "duration",
          .kind = Option::Kind::kDuration,
          .group = "Timing",
          .help = "Run each test for this long",
          .fallback = fallback,
          .least = Nanos(1ms).count(),
          .most = kLongestPhaseNs};
}

Option clients_option() {
  return {.name = "clients",
          .kind = Option::Kind::kCount,
          .group = "Work",
          .help = "Use only the first N hosts",
          .most = kMaxHosts,
          .sweeps = true};
}

Option rate_option() {
  return {.name = "rate",
          .kind = Option::Kind::kRate,
          .group = "Timing",
          .help = "Offer this much a worker: 50m, 200mbit, 5000iops",
          .sweeps = true};
}

Option warmup_option() {
  return {.name = "warmup",
          .kind = Option::Kind::kDuration,
          .group = "Timing",
          .help = "An untimed lead-in before each test",
          .least = 0,
          .most = kLongestPhaseNs};
}

Option repeat_option() {
  return {.name = "repeat",
          .kind = Option::Kind::kCount,
          .group = "Timing",
          .help = "Run N times; report the median and the spread",
          .fallback = "1",
          .most = kMaxPhases};
}

Option no_stonewall_option() {
  return {"no-stonewall", Option::Kind::kFlag, "Timing", "Every worker finishes on the clock"};
}

size_t client_count(const Settings& point, size_t hosts) {
  if (!point.has("clients")) return hosts;
  if (point.number("clients") > hosts) {
    throw bad_input(fmt::format("--clients {} is more than the {} given; add hosts or lower it",
                                point.number("clients"), counted(hosts, "host")));
  }
  return point.number("clients");
}

}  // namespace lockstep
