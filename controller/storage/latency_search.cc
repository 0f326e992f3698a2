#include "controller/storage/latency_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "controller/analysis/limit_search.h"
#include "controller/session/session.h"

namespace lockstep {
namespace {

constexpr Nanos kUsualConfirmation = 10s;
constexpr double kLeastCarriedShare = 0.95;

const std::map<std::string, double (pb::Latency::*)() const>& limit_statistics() {
  using L = pb::Latency;
  static const std::map<std::string, double (L::*)() const> kStatistics = {
      {"mean", &L::mean}, {"p50", &L::p50},     {"p90", &L::p90},
      {"p99", &L::p99},   {"p99.9", &L::p999},  {"p99.99", &L::p9999},
      {"p999", &L::p999}, {"p9999", &L::p9999}, {"max", &L::max}};
  return kStatistics;
}

// Under too much load, what is still queued at the end shows in no latency.
bool was_carried(const pb::Measurement& trial, double offered_ops_per_s, bool poisson) {
  const double chance = poisson ? 3 / std::sqrt(std::max(trial.ops(), 1.0)) : 0;
  return trial.ops_per_s() >= offered_ops_per_s * std::min(kLeastCarriedShare, 1 - chance);
}

pb::Curve latency_curve(const std::map<double, double>& latency_by_load,
                        const LatencyLimit& limit) {
  pb::Curve curve;
  curve.set_x_name("offered load");
  curve.set_x_unit("op/s");
  curve.set_y_name(limit.statistic + " latency");
  curve.set_y_unit("ns");
  for (const auto& [load, latency] : latency_by_load) {
    curve.add_x(load);
    curve.add_y(latency);
  }
  return curve;
}

Error no_load_meets(const LatencyLimit& limit, const pb::Measurement& last,
                    const LimitSearch::Trial& trial) {
  const double latency = limit.read_from(last.latency_ns());
  const bool too_slow = latency > static_cast<double>(limit.most.count());
  const std::string outcome =
      too_slow ? fmt::format("had a {} of {}", limit.statistic, format_ns(latency))
               : "was carried at only " + format_value(last.ops_per_s(), "op/s");
  const std::string asked = fmt::format("{} of {}", limit.statistic, format_duration(limit.most));
  if (trial.confirms) {
    return failure(fmt::format(
        "{} met a {} only in short trials: over a longer run even {} {}; raise --latency-limit, or "
        "find what else uses the storage",
        last.test(), asked, format_value(trial.load, "op/s"), outcome));
  }
  return bad_input(
      fmt::format("{} cannot meet a {}: even the lightest load, {}, {}; {}", last.test(), asked,
                  format_value(trial.load, "op/s"), outcome,
                  too_slow ? "raise --latency-limit"
                           : "raise --duration, or find what else uses the host or the storage"));
}

void state_answer(Session& session, pb::Measurement& found, const LatencyLimit& limit,
                  double ceiling, bool near_ceiling) {
  found.add_marks("within-limit");
  (*found.mutable_evidence())["latency_limit_ns"] = static_cast<double>(limit.most.count());
  (*found.mutable_evidence())["unpaced_ops_per_s"] = ceiling;
  if (near_ceiling) {
    found.add_notes(
        "this is nearly all that these workers can do at any latency; if the storage can do more, "
        "more --threads or --depth will show it");
  }
  const std::string bytes =
      found.unit() == "op/s" ? "" : fmt::format(" ({})", format_value(found.value(), found.unit()));
  session.note_on_figures(
      fmt::format("{} carries {}{} with a {} of {}, within the limit of {}; unpaced, {}.",
                  found.test(), format_value(found.ops_per_s(), "op/s"), bytes, limit.statistic,
                  format_ns(limit.read_from(found.latency_ns())), format_duration(limit.most),
                  format_value(ceiling, "op/s")));
}

}  // namespace

double LatencyLimit::read_from(const pb::Latency& latency) const {
  return (latency.*limit_statistics().at(statistic))();
}

LatencyLimit parse_latency_limit(std::string_view text) {
  const std::vector<std::string> halves = split(lower_case(text), ':');
  // A bare number would be seconds, which nobody means here.
  if (halves.size() == 2 && limit_statistics().contains(halves[0]) && halves[1].ends_with('s')) {
    const LatencyLimit limit{halves[0], parse_duration(halves[1])};
    if (limit.most > 0ns) return limit;
  }
  throw bad_input(fmt::format(
      "--latency-limit {} is not a statistic and a time; write it as in p99:5ms, with mean, p50, "
      "p90, p99, p99.9, p99.99 or max",
      printable(text.substr(0, 60))));
}

pb::Measurement find_within_limit(Session& session, const Settings& settings,
                                  const std::function<pb::Measurement(const LoadTrial&)>& run) {
  const LatencyLimit limit = parse_latency_limit(settings.text("latency-limit"));
  const bool poisson = settings.text("arrivals") == "poisson";
  const Nanos longer =
      settings.has("duration") ? settings.duration("duration") : kUsualConfirmation;
  const Nanos shorter = std::clamp<Nanos>(longer / 5, std::min<Nanos>(longer / 2, 1s), 60s);

  pb::Measurement last =
      run({.duration = shorter, .purpose = "finding the ceiling", .is_trial = true});
  if (!last.has_value()) return last;
  const double ceiling = last.ops_per_s();
  // Fewer operations than these say little about a percentile.
  LimitSearch search(ceiling, std::max(ceiling / 50, 50 / to_seconds(shorter)));
  std::map<double, double> latency_by_load;
  LimitSearch::Trial trial;
  size_t phases = 1;
  for (; search.next(); ++phases) {
    trial = *search.next();
    last = run({.ops_per_s = trial.load,
                .duration = trial.confirms ? longer : shorter,
                .purpose = trial.confirms ? "" : "trying " + format_value(trial.load, "op/s"),
                .is_trial = !trial.confirms});
    // A host was lost, and the survivors are another system.
    if (!last.has_value() && !last.lost_hosts().empty()) return last;
    const double latency = latency_by_load[trial.load] = limit.read_from(last.latency_ns());
    search.record(trial, last.ops() > 0 && latency <= static_cast<double>(limit.most.count()) &&
                             was_carried(last, trial.load, poisson));
  }
  if (!search.confirmed()) throw no_load_meets(limit, last, trial);
  *last.mutable_curve() = latency_curve(latency_by_load, limit);
  (*last.mutable_evidence())["search_phases"] = static_cast<double>(phases);
  state_answer(session, last, limit, ceiling, trial.load > 0.9 * ceiling);
  return last;
}

}  // namespace lockstep
