#include "controller/run/live_state.h"

#include <algorithm>
#include <tuple>

#include "common/statistics.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr size_t kMostLiveHosts = 1000;

Unit unit_written_as(const std::string& symbol) {
  return unit_named(symbol).value_or(Unit::kBytesPerSecond);
}

std::vector<Activity::Host> hosts_of_note(std::vector<Activity::Host> hosts) {
  if (hosts.size() <= kMostLiveHosts) return hosts;
  std::ranges::sort(hosts, {}, [](const Activity::Host& host) {
    return std::tuple(-host.silent, -host.stalled, host.paths ? -host.paths->loss_share : 0,
                      !host.awaited, host.rate);
  });
  hosts.resize(kMostLiveHosts);
  return hosts;
}

}  // namespace

pb::LiveState live_state_of(const Activity& activity) {
  pb::LiveState live;
  live.set_step(activity.step);
  live.set_steps(activity.steps);
  live.set_label(printable(activity.label));
  live.set_stage(activity.stage);
  live.set_test(activity.test);
  live.set_unit(unit_symbol(activity.unit));
  live.set_measured(activity.measured);
  if (activity.rate) live.set_rate(*activity.rate);
  if (activity.share_done) live.set_share_done(*activity.share_done);
  if (activity.time_left) live.set_seconds_left(to_seconds(*activity.time_left));
  std::vector<double> rates;
  for (const Activity::Host& host : activity.hosts) {
    if (host.awaited) rates.push_back(host.rate);
  }
  if (activity.hosts.size() > kMostLiveHosts && !rates.empty()) live.set_median_rate(median(rates));
  for (const Activity::Host& host : hosts_of_note(activity.hosts)) {
    pb::LiveState::Host& sent = *live.add_hosts();
    sent.set_name(printable(host.name));
    sent.set_rate(host.rate);
    sent.set_stalled_s(to_seconds(host.stalled));
    sent.set_awaited(host.awaited);
    sent.set_silent_s(to_seconds(host.silent));
    if (host.paths) sent.set_loss_share(host.paths->loss_share);
    if (host.paths && host.paths->round_trip_ns) sent.set_round_trip_ns(*host.paths->round_trip_ns);
  }
  for (const Activity::Load& load : activity.loads) {
    pb::LiveState::Load& sent = *live.add_loads();
    sent.set_name(printable(load.name));
    sent.set_test(load.test);
    sent.set_unit(unit_symbol(load.unit));
    if (!load.latest) continue;
    sent.set_bytes_per_s(load.latest->bytes_per_s);
    sent.set_ops_per_s(load.latest->ops_per_s);
    sent.set_p50_ns(load.latest->p50_ns);
    sent.set_p99_ns(load.latest->p99_ns);
  }
  return live;
}

std::vector<pb::Event> events_since(const pb::LiveState& live, uint64_t& told) {
  const uint64_t count = std::min<uint64_t>(
      live.events_size(), live.events_raised() - std::min(told, live.events_raised()));
  told = std::max<uint64_t>(told, live.events_raised());
  return {live.events().end() - static_cast<int>(count), live.events().end()};
}

Activity activity_of(const pb::LiveState& live) {
  Activity activity;
  activity.step = live.step();
  activity.steps = live.steps();
  activity.label = printable(live.label());
  activity.stage = printable(live.stage());
  activity.test = printable(live.test());
  activity.unit = unit_written_as(live.unit());
  activity.measured = live.measured();
  if (live.has_rate()) activity.rate = live.rate();
  if (live.has_median_rate()) activity.median_rate = live.median_rate();
  if (live.has_share_done()) activity.share_done = live.share_done();
  if (live.has_seconds_left()) activity.time_left = from_seconds(live.seconds_left());
  for (const pb::LiveState::Host& host : live.hosts()) {
    activity.hosts.push_back({printable(host.name()), host.rate(), from_seconds(host.stalled_s()),
                              host.awaited(), from_seconds(host.silent_s())});
    if (host.has_loss_share())
      activity.hosts.back().paths = {host.loss_share(), host.has_round_trip_ns()
                                                            ? std::optional(host.round_trip_ns())
                                                            : std::nullopt};
  }
  for (const pb::LiveState::Load& sent : live.loads()) {
    activity.loads.push_back(
        {printable(sent.name()), printable(sent.test()), unit_written_as(sent.unit())});
    if (!sent.has_bytes_per_s()) continue;
    IntervalFigures latest;
    latest.bytes_per_s = sent.bytes_per_s();
    latest.ops_per_s = sent.ops_per_s();
    latest.p50_ns = sent.p50_ns();
    latest.p99_ns = sent.p99_ns();
    activity.loads.back().latest = latest;
  }
  return activity;
}

}  // namespace lockstep
