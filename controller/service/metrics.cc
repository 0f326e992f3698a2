#include "controller/service/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/text.h"
#include "controller/report/exact.h"
#include "controller/report/formats.h"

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
  for (const pb::FigureHistory& figure : histories.figures()) {
    pb::Measurement subject;
    *subject.mutable_params() = figure.params();
    std::vector<std::string> params;
    for (const auto& [name, text] : exact_params(subject)) params.push_back(name + "=" + text);
    const auto& latest = *figure.points().rbegin();
    out.add({{"test", figure.test()},
             {"unit", figure.unit()},
             {"params", join(params, ",")},
             {"doubt", latest.doubt()}},
            latest.value());
  }
}

}  // namespace

std::string render_metrics(Service service) {
  const pb::FleetState fleet = service.queue.fleet();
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
  out.begin("service_runs_kept", "gauge", "Runs in the history.");
  out.add({}, service.store.list({}).total());
  out.begin("service_hosts", "gauge", "The fleet's hosts.");
  const auto idle =
      std::ranges::count_if(fleet.hosts(), [](const auto& host) { return host.run_id().empty(); });
  out.add({{"state", "free"}}, idle);
  out.add({{"state", "held"}}, fleet.hosts_size() - idle);
  out.begin("service_live_rate", "gauge", "The rate of each run's phase under way, in its unit.");
  for (const pb::RunState& state : fleet.queue()) {
    if (!state.live().has_rate()) continue;
    out.add(
        {{"run", state.run().id()}, {"test", state.live().test()}, {"unit", state.live().unit()}},
        state.live().rate());
  }
  add_latest_figures(out, service.store);
  return out.text();
}

}  // namespace lockstep
