#include "controller/service/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/text.h"
#include "controller/report/exact.h"
#include "controller/report/formats.h"
#include "controller/store/digest.h"

namespace lockstep {
namespace {

constexpr uint32_t kRunsWithLatestFigures = 50;

class Exposition {
 public:
  void begin(std::string name, std::string_view type, std::string_view help) {
    name_ = "lockstep_" + std::move(name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }

  void add(const std::map<std::string, std::string>& labels, double value) {
    std::vector<std::string> pairs;
    pairs.reserve(labels.size());
    for (const auto& [name, text] : labels) pairs.push_back(gauge_label(name, text));
    text_ += fmt::format("{}{} {}\n", name_, pairs.empty() ? "" : "{" + join(pairs, ",") + "}",
                         exact_number(value));
  }

  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

void add_latest_figures(Exposition& out, Store& store) {
  out.begin("service_figure", "gauge",
            "The latest of each figure in the last 50 finished runs, in its unit.");
  pb::FigureQuery query;
  query.set_limit(kRunsWithLatestFigures);
  const pb::FigureHistories histories = store.figures(query);
  // Two large sets of hosts can have one name here, and Prometheus refuses a repeated series.
  std::map<std::map<std::string, std::string>, double> latest_values;
  for (const pb::FigureHistory& figure : histories.figures()) {
    pb::Measurement subject;
    *subject.mutable_params() = figure.params();
    std::vector<std::string> params;
    for (const auto& [name, text] : exact_params(subject)) params.push_back(name + "=" + text);
    const auto& latest = *figure.points().rbegin();
    latest_values[{{"test", figure.test()},
                   {"unit", figure.unit()},
                   {"params", join(params, ",")},
                   {"target", figure.target()},
                   {"hosts", name_some({figure.hosts().begin(), figure.hosts().end()})},
                   {"doubt", latest.doubt()}}] = latest.value();
  }
  for (const auto& [labels, value] : latest_values) out.add(labels, value);
}

void add_hosts(Exposition& out, const pb::FleetState& fleet) {
  std::map<std::string, double> counts = {{"free", 0}, {"held", 0}, {"down", 0}};
  out.begin("service_host_up", "gauge", "0 for a host that has stopped answering.");
  for (const pb::FleetState::Host& host : fleet.hosts()) {
    out.add({{"host", host.name()}}, host.up() ? 1 : 0);
    const char* idle = host.up() ? "free" : "down";
    ++counts[host.run_id().empty() ? idle : "held"];
  }
  out.begin("service_hosts", "gauge", "The fleet's hosts.");
  for (const auto& [state, count] : counts) out.add({{"state", state}}, count);
  out.begin("service_host_file_readable", "gauge",
            "0 while the hosts are those that the file last gave.");
  out.add({}, fleet.hosts_error().empty() ? 1 : 0);
}

void add_schedules(Exposition& out, const pb::Overview& overview) {
  const auto add_each = [&](const char* name, const char* help, const auto& holds) {
    out.begin(name, "gauge", help);
    for (const auto& standing : overview.schedules())
      out.add({{"schedule", standing.schedule().name()}}, holds(standing) ? 1 : 0);
  };
  add_each("service_schedule_passing", "0 if its latest run failed, or did not pass its checks.",
           [](const auto& standing) {
             const std::string outcome = outcome_of(standing.schedule().last_ended());
             return outcome != "failed" && outcome != "check failed" && outcome != "unproven";
           });
  add_each("service_schedule_steady", "0 if one of its figures is worse than it was.",
           [](const auto& standing) { return standing.is_steady(); });
  add_each("service_schedule_on_time", "0 if its latest turn made no run.",
           [](const auto& standing) { return standing.schedule().note().empty(); });
}

}  // namespace

std::string render_metrics(Service service) {
  const pb::FleetState fleet = service.watch.fleet();
  Exposition out;
  out.begin("service_info", "gauge", "The service's release.");
  out.add({{"version", fleet.version()}}, 1);
  out.begin("service_runs", "gauge", "Runs that have not ended.");
  for (const char* status : {"queued", "running"}) {
    out.add({{"status", status}}, std::ranges::count_if(fleet.queue(), [&](const auto& state) {
              return state.run().status() == status;
            }));
  }
  out.begin("service_runs_ended_total", "counter",
            "Runs that have ended since the service started.");
  auto ended = service.queue.ended();
  for (const char* status : {"ok", "failed", "interrupted"})
    out.add({{"status", status}}, ended[status]);
  out.begin("service_verdicts_total", "counter",
            "The verdicts of the runs with checks, since the service started.");
  for (const char* verdict : {"pass", "fail", "unproven"})
    out.add({{"verdict", verdict}}, ended[verdict]);
  out.begin("service_runs_kept", "gauge", "Runs in the history.");
  out.add({}, service.store.list({}).total());
  add_hosts(out, fleet);
  add_schedules(out, service.standings.overview());
  out.begin("service_live_rate", "gauge", "The rate of each run's phase under way, in its unit.");
  for (const pb::RunState& state : fleet.queue()) {
    for (const pb::LiveState::Load& load : state.live().loads()) {
      if (state.live().has_rate() || !load.has_bytes_per_s()) continue;
      out.add({{"run", state.run().id()},
               {"name", load.name()},
               {"test", load.test()},
               {"unit", load.unit()}},
              load.unit() == "B/s" ? load.bytes_per_s() : load.ops_per_s());
    }
    if (!state.live().has_rate()) continue;
    out.add(
        {{"run", state.run().id()}, {"test", state.live().test()}, {"unit", state.live().unit()}},
        state.live().rate());
  }
  add_latest_figures(out, service.store);
  return out.text();
}

}  // namespace lockstep
