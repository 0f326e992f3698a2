#include "controller/storage/saturate.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/file_job.h"
#include "common/limits.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/knee.h"
#include "controller/model/common_options.h"
#include "controller/session/session.h"

namespace lockstep {
namespace {

// Doubling the load must add this much to count as growth.
constexpr double kSaturationGrowth = 1.05;
// One flat step can be chance, or two agents that share a machine.
constexpr int kFlatStepsToStop = 2;

class Saturation {
 public:
  Saturation(Session& session, Settings start, StepAt step_at)
      : session_(session), at_(std::move(start)), step_at_(std::move(step_at)) {}

  void climb(size_t most_clients, bool queues) {
    try {
      run_at(at_);
      raise("clients", most_clients);
      if (queues) raise("depth", kMaxDepth);
      raise("threads", kMaxThreads);
    } catch (...) {
      // A climb can take an hour, and the load that ends it may be the one that breaks the server.
      if (!series_.empty()) session_.note("--saturate was cut short, so the peak may be higher");
      conclude();
      throw;
    }
    conclude();
  }

 private:
  // One test's figures, as parallel lists.
  struct Series {
    std::vector<LoadPoint> points;
    std::vector<size_t> places;
    std::vector<std::string> loads;
    // The figure when it last grew.
    double level = 0;
  };

  // Doubles the option, and leaves it at the last value that helped.
  void raise(const std::string& option, uint64_t most) {
    Settings next = at_;
    for (int flat = 0; flat < kFlatStepsToStop && next.number(option) < most;) {
      next.set(option, std::to_string(std::min(2 * next.number(option), most)));
      if (!fits(next)) return;
      flat = run_at(next) ? 0 : flat + 1;
      // More clients cost nothing in latency of their own, and may need depth to show their worth.
      if (flat == 0 || option == "clients") at_ = next;
    }
  }

  void conclude() {
    for (const auto& [name, series] : series_) {
      const auto [peak, knee] = find_knee(series.points);
      pb::Measurement top = published(series.places[peak]);
      const std::string limit = limit_of(top, session_.result());
      top.add_marks("peak");
      (*top.mutable_method())["limit"] = limit;
      *top.mutable_curve() = curve_of(series, top.unit());
      session_.revise(series.places[peak], top);
      pb::Measurement enough = published(series.places[knee]);
      enough.add_marks("knee");
      session_.revise(series.places[knee], enough);
      session_.note_on_figures(fmt::format(
          "{} peaks at {} with {} (p99 {}); the least load that gives 95% of it is {} (p99 {}); "
          "the limit: {}",
          name, format_value(top.value(), top.unit()), series.loads[peak],
          format_ns(top.latency_ns().p99()), series.loads[knee],
          format_ns(enough.latency_ns().p99()), limit));
    }
  }

  const pb::Measurement& published(size_t place) const {
    return session_.result().results(static_cast<int>(place));
  }

  // A load that the space or the memory cannot take ends the climb, not the run.
  bool fits(const Settings& load) {
    try {
      const Step step = step_at_(load);
      if (step.preflight) step.preflight(session_);
      return true;
    } catch (const Error& error) {
      if (error.status() != ExitStatus::kBadInput) throw;
      session_.note(fmt::format("--saturate stopped short of {}, so the peak may be higher: {}",
                                describe(load), error.what()));
      return false;
    }
  }

  // Returns whether any test got faster.
  bool run_at(const Settings& load) {
    const size_t first = session_.result().results_size();
    step_at_(load).run(session_);
    const auto in_flight = static_cast<double>(load.number("clients") * load.number("threads") *
                                               std::max<uint64_t>(load.number("depth"), 1));
    bool grew = false;
    for (size_t place = first; std::cmp_less(place, session_.result().results_size()); ++place) {
      const pb::Measurement& figure = published(place);
      const std::string lane = param_text(figure, "case");
      if (!figure.has_value() || lane == lane_of(OperationKind::kFlush)) continue;
      Series& series = series_[lane.empty() ? figure.test() : figure.test() + " " + lane];
      series.points.push_back({in_flight, figure.value()});
      series.places.push_back(place);
      series.loads.push_back(describe(load));
      if (figure.value() <= kSaturationGrowth * series.level) continue;
      series.level = figure.value();
      grew = true;
    }
    return grew;
  }

  static std::string describe(const Settings& load) {
    return fmt::format("{} of {} at depth {}", counted(load.number("clients"), "client"),
                       counted(load.number("threads"), "worker"),
                       std::max<uint64_t>(load.number("depth"), 1));
  }

  static pb::Curve curve_of(const Series& series, const std::string& unit) {
    std::map<double, double> best_by_load;
    for (const auto& [load, value] : series.points) {
      best_by_load[load] = std::max(best_by_load[load], value);
    }
    pb::Curve curve;
    curve.set_x_name("operations in flight");
    curve.set_y_name("throughput");
    curve.set_y_unit(unit);
    for (const auto& [load, value] : best_by_load) {
      curve.add_x(load);
      curve.add_y(value);
    }
    return curve;
  }

  Session& session_;
  Settings at_;
  StepAt step_at_;
  std::map<std::string, Series> series_;
};

}  // namespace

Option saturate_option() {
  return {"saturate", Option::Kind::kFlag, "Work",
          "Raise the clients, depth and workers until throughput stops growing"};
}

Step saturating_step(const Settings& point, size_t hosts, bool queues, const StepAt& step_at) {
  const size_t most_clients = client_count(point, hosts);
  Settings start = point;
  start.set("clients", "1");
  Step step = step_at(start);
  // A host that is set up wrongly is named before any load, not when the climb reaches it.
  step.preflight = step_at(point).preflight;
  step.searches_for_space = true;
  Settings heaviest = point;
  try {
    while (true) {
      step.space_bytes = std::max(step.space_bytes, step_at(heaviest).space_bytes);
      if (heaviest.number("threads") == kMaxThreads) break;
      heaviest.set("threads",
                   std::to_string(std::min(2 * heaviest.number("threads"), kMaxThreads)));
    }
  } catch (const Error&) {
    // The climb ends at a load that is impossible, too.
  }
  step.run = [=](Session& session) {
    Saturation(session, start, step_at).climb(most_clients, queues);
  };
  return step;
}

}  // namespace lockstep
