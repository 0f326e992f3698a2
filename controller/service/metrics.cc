#include "controller/service/metrics.h"

#include <algorithm>
#include <map>

#include "common/text.h"
#include "controller/model/run_status.h"
#include "controller/report/exact.h"
#include "controller/report/exposition.h"
#include "controller/store/digest.h"

namespace lockstep {
namespace {

constexpr uint32_t kRunsWithLatestFigures = 50;

void add_runs(Exposition& out, Service service, const pb::FleetState& fleet) {
  using enum RunStatus;
  for (const RunStatus status : {kQueued, kRunning}) {
    const auto has_it = [&](const pb::RunState& state) { return has_status(state.run(), status); };
    out.add("service_runs", "Runs that have not ended.", {{"status", name_of(status)}},
            static_cast<double>(std::ranges::count_if(fleet.queue(), has_it)));
  }
  auto ended = service.queue.ended();
  for (const RunStatus status : {kOk, kFailed, kInterrupted}) {
    out.add("service_runs_ended_total", "Runs that have ended since the service started.",
            {{"status", name_of(status)}}, ended[name_of(status)]);
  }
  for (const char* verdict : {"pass", "fail", "unproven"}) {
    out.add("service_verdicts_total",
            "The verdicts of the runs with checks, since the service started.",
            {{"verdict", verdict}}, ended[verdict]);
  }
  out.add("service_runs_kept", "Runs in the history.", {}, service.store.list({}).total());
}

void add_live_rates(Exposition& out, const pb::RunState& state) {
  const auto add = [&](const Exposition::Labels& labels, double rate) {
    out.add("service_live_rate", "The rate of each run's phase under way, in its unit.", labels,
            rate);
  };
  const pb::LiveState& live = state.live();
  if (live.has_rate())
    return add({{"run", state.run().id()}, {"test", live.test()}, {"unit", live.unit()}},
               live.rate());
  for (const pb::LiveState::Load& load : live.loads()) {
    if (!load.has_bytes_per_s()) continue;
    add({{"name", load.name()},
         {"run", state.run().id()},
         {"test", load.test()},
         {"unit", load.unit()}},
        load.unit() == "B/s" ? load.bytes_per_s() : load.ops_per_s());
  }
}

void add_latest_figures(Exposition& out, Store& store) {
  pb::FigureQuery query;
  query.set_limit(kRunsWithLatestFigures);
  const pb::FigureHistories histories = store.figures(query);
  for (const pb::FigureHistory& figure : histories.figures()) {
    pb::Measurement subject;
    *subject.mutable_params() = figure.params();
    std::vector<std::string> params;
    for (const auto& [name, text] : exact_params(subject)) params.push_back(name + "=" + text);
    const auto& latest = *figure.points().rbegin();
    out.add("service_figure",
            "The latest of each figure in the last 50 finished runs, in its unit.",
            {{"doubt", latest.doubt()},
             {"hosts", name_some({figure.hosts().begin(), figure.hosts().end()})},
             {"params", join(params, ",")},
             {"target", figure.target()},
             {"test", figure.test()},
             {"unit", figure.unit()}},
            latest.value());
  }
}

void add_hosts(Exposition& out, const pb::FleetState& fleet) {
  std::map<std::string, double> counts = {{"free", 0}, {"held", 0}, {"down", 0}};
  for (const pb::FleetState::Host& host : fleet.hosts()) {
    out.add("service_host_up", "0 for a host that has stopped answering.", {{"host", host.name()}},
            host.up() ? 1 : 0);
    const char* idle = host.up() ? "free" : "down";
    ++counts[host.run_id().empty() ? idle : "held"];
  }
  for (const auto& [state, count] : counts)
    out.add("service_hosts", "The fleet's hosts.", {{"state", state}}, count);
  out.add("service_host_file_readable", "0 while the hosts are those that the file last gave.", {},
          fleet.hosts_error().empty() ? 1 : 0);
}

void add_schedules(Exposition& out, const pb::Overview& overview) {
  for (const auto& standing : overview.schedules()) {
    const auto add = [&](const char* name, const char* help, bool holds) {
      out.add(name, help, {{"schedule", standing.schedule().name()}}, holds ? 1 : 0);
    };
    const std::string outcome = outcome_of(standing.schedule().last_ended());
    add("service_schedule_passing", "0 if its latest run failed, or did not pass its checks.",
        outcome != "failed" && outcome != "check failed" && outcome != "unproven");
    add("service_schedule_steady", "0 if one of its figures is worse than it was.",
        standing.is_steady());
    add("service_schedule_on_time", "0 if its latest turn made no run.",
        standing.schedule().note().empty());
  }
}

}  // namespace

std::string render_metrics(Service service) {
  const pb::FleetState fleet = service.watch.fleet();
  Exposition out;
  out.add("service_info", "The service's release.", {{"version", fleet.version()}}, 1);
  add_runs(out, service, fleet);
  add_hosts(out, fleet);
  add_schedules(out, service.standings.overview());
  for (const pb::RunState& state : fleet.queue()) add_live_rates(out, state);
  add_latest_figures(out, service.store);
  return out.text();
}

}  // namespace lockstep
