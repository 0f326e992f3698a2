#include "controller/model/common_options.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"

namespace lockstep {

Option tests_option(const std::vector<std::string>& names, const std::string& fallback) {
  return {"tests", Option::Kind::kChoices, "Work", "Which tests, in order", fallback, names};
}

Option threads_option(const std::string& fallback) {
  return Option::count("threads", "Workers on each agent", kMaxThreads)
      .setting_load()
      .by_default(fallback)
      .swept();
}

Option duration_option(const std::string& fallback) {
  return Option::duration("duration", "Run each test for this long", 1ms)
      .by_default(fallback)
      .in("Timing");
}

Option clients_option() {
  return Option::count("clients", "Use only the first N hosts", kMaxHosts).swept();
}

Option rate_option() {
  return {.name = "rate",
          .kind = Option::Kind::kRate,
          .group = "Timing",
          .help = "Pace each worker at this rate: 50m, 200mbit, 5000iops",
          .sweeps = true};
}

Option warmup_option() {
  return Option::duration("warmup", "An untimed lead-in before each test").in("Timing");
}

Option repeat_option() {
  return Option::count("repeat", "Run N times; report the median and the spread", kMaxPhases)
      .by_default("1")
      .in("Timing");
}

Option no_stonewall_option() {
  return Option::flag("no-stonewall", "Every worker finishes on the clock").in("Timing");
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
