#include "controller/frontends/fio/demands.h"

#include <fmt/format.h>

#include <cerrno>

#include "common/units.h"
#include "controller/frontends/fio/block_sizes.h"

namespace lockstep::fio {
namespace {

// 0 where there is none.
struct Demands {
  Nanos latency{0};
  uint64_t bytes_per_s = 0;
  uint64_t ops_per_s = 0;
  double cycle_s = 0;
};

Demands demands_of(const JobSettings& settings, Direction direction) {
  const auto part = [&](const char* name, auto reader) {
    return settings.read(name, [&](const std::string& list) {
      const std::string text = part_for(list, direction);
      return reader(text.empty() ? "0" : text);
    });
  };
  const KiloBase base = settings.kilo_base();
  const auto integer = [&](const std::string& text) { return read_integer(text, base); };
  return {
      .latency = part("max_latency", [](const std::string& text) { return read_time(text, 1us); }),
      .bytes_per_s = part("rate_min", integer),
      .ops_per_s = part("rate_iops_min", integer),
      .cycle_s = static_cast<double>(settings.integer("rate_cycle", 1000)) / 1e3};
}

// Empty where every whole cycle after the first two seconds was fast enough.
std::string slow_cycle(const pb::WorkerLog& steps, const Demands& demands) {
  double from_s = 0;
  double bytes = 0;
  double ops = 0;
  for (int i = 0; i < steps.end_s_size(); ++i) {
    bytes += steps.bytes(i);
    ops += steps.ops(i);
    const double seconds = steps.end_s(i) - from_s;
    const bool counts = from_s >= 2 - 1e-6;
    if (counts && (seconds < demands.cycle_s - 1e-6 || seconds <= 0)) continue;
    if (counts && bytes < static_cast<double>(demands.bytes_per_s) * seconds) {
      return fmt::format("rate_min was missed at {:g} s, with {}/s", from_s,
                         format_bytes(bytes / seconds));
    }
    if (counts && ops < static_cast<double>(demands.ops_per_s) * seconds) {
      return fmt::format("rate_iops_min was missed at {:g} s, with {:.0f} IOPS", from_s,
                         ops / seconds);
    }
    from_s = steps.end_s(i);
    bytes = ops = 0;
  }
  return "";
}

}  // namespace

void check_demands(const JobSettings& settings) {
  for (const Direction direction : {kRead, kWrite, kTrim}) demands_of(settings, direction);
}

std::optional<UnmetDemand> unmet_demand(const JobStats& clone) {
  for (const Direction direction : {kRead, kWrite, kTrim}) {
    const Flow& flow = *clone.directions().at(direction);
    if (flow.workers.empty()) continue;
    const Demands demands = demands_of(clone.job->settings, direction);
    if (demands.latency > 0ns &&
        flow.latency.max() > static_cast<double>(demands.latency.count())) {
      return UnmetDemand{ETIMEDOUT,
                         "max_latency was passed, with " + format_ns(flow.latency.max())};
    }
    const std::string slow = slow_cycle(flow.workers.front()->steps(), demands);
    if (!slow.empty()) return UnmetDemand{EIO, slow};
  }
  return std::nullopt;
}

}  // namespace lockstep::fio
