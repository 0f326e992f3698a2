#include "controller/families/survey/retest.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "common/repeated_field.h"
#include "common/units.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/limits.h"
#include "controller/analysis/suspects.h"
#include "controller/session/session.h"

namespace lockstep {
namespace {

// More suspects than this are retested all at once, which bounds the time however much is wrong.
constexpr size_t kMostRetestedAlone = 3;
// A retest that is slow, but faster than this, could be chance and is made a second time.
constexpr double kClearlySlow = 0.4;
// Over less time than this, one turn on a CPU makes a rate look slow.
constexpr double kLeastJudgedSeconds = 0.2;

using HostValues = std::map<size_t, double>;

// One step's retests, each of which serves all of the step's results.
class StepRetest {
 public:
  StepRetest(Session& session, const Step& step, double margin)
      : session_(session), step_(step), margin_(margin) {
    for (size_t host = 0; host < session.hosts().size(); ++host) {
      places_[session.result().hosts(static_cast<int>(host)).name()] = host;
    }
  }

  // `nth` is the result's place among the step's.
  void judge(pb::Measurement& result, size_t nth) {
    const HostValues values = values_in(result);
    // Hosts that flush at different times differ by more than any margin.
    if (values.size() < 2 || !result.pairs().empty() || result.headline() == "overall") return;
    if (result.unit() != "ns" && result.window_s() < kLeastJudgedSeconds) return;
    const Yardstick yardstick{.higher_is_better = result.unit() != "ns", .margin = margin_};
    Suspects<size_t> suspects(values, yardstick);
    // Alone, a host has shared storage to itself, so it is judged against a peer that is alone too.
    const size_t control = std::ranges::min(
        suspects.sound(), {}, [&](size_t host) { return std::abs(suspects.speed_of(host) - 1); });
    withdraw_findings(result, "straggler");
    for (const size_t host : suspects.all()) {
      const auto speed = retested_speed(host, control, suspects.all(), nth, yardstick);
      if (!speed) continue;
      if (*speed < 1 - margin_) {
        suspects.confirm(host);
        name_slow_host(result, host, suspects, *speed);
      } else {
        suspects.clear(host);
      }
    }
    suspects.add_notes(result, [this](size_t host) { return name_of(host); });
  }

 private:
  std::string name_of(size_t host) const {
    return session_.result().hosts(static_cast<int>(host)).name();
  }

  HostValues values_in(const pb::Measurement& result) const {
    HostValues values;
    for (const pb::HostFigure& figure : result.hosts()) {
      const auto place = places_.find(figure.name());
      if (figure.has_value() && place != places_.end()) values[place->second] = figure.value();
    }
    return values;
  }

  // Nothing if the host has been lost.
  std::optional<double> value_again(size_t host, const std::vector<size_t>& hosts, int attempt,
                                    size_t nth) {
    const auto [entry, is_new] = reruns_.try_emplace({hosts, attempt});
    if (is_new) entry->second = session_.rehearse(step_, hosts, "retesting");
    if (nth >= entry->second.size()) return std::nullopt;
    const HostValues values = values_in(entry->second[nth]);
    return values.contains(host) ? std::optional(values.at(host)) : std::nullopt;
  }

  // Relative to the control's.
  std::optional<double> retested_speed(size_t host, size_t control,
                                       const std::set<size_t>& suspects, size_t nth,
                                       const Yardstick& yardstick) {
    const bool alone = suspects.size() <= kMostRetestedAlone;
    std::vector<size_t> together(suspects.begin(), suspects.end());
    together.push_back(control);
    double best = 0;
    for (int attempt = 0; attempt < 2; ++attempt) {
      const auto own = value_again(host, alone ? std::vector{host} : together, attempt, nth);
      const auto peer = value_again(control, alone ? std::vector{control} : together, attempt, nth);
      if (!own || !peer) return std::nullopt;
      best = std::max(best, yardstick.relative_speed(*own, *peer));
      if (best < kClearlySlow || best >= 1 - margin_) break;
    }
    return best;
  }

  std::string advice_on(size_t host, const pb::Measurement& result,
                        const Suspects<size_t>& suspects) const {
    const auto is_its = [&](const pb::Limit& limit) {
      return std::ranges::count(limit.hosts(), name_of(host)) > 0;
    };
    const auto other = std::ranges::find_if(result.limit().others(), is_its);
    const pb::Limit& limit = other == result.limit().others().end() ? result.limit() : *other;
    // The limit that a test of the CPU or the memory shares with all hosts says nothing of one.
    const bool tells = is_its(limit) && limit.code() != "unknown" &&
                       (limit.code() != "client-cpu" || !result.limit().others().empty());
    if (tells)
      return fmt::format("it is limited by {}: {}", limit_name(limit.code()), limit.text());
    return advice_on_slow_host(session_.result(), host, suspects.sound(), "its load and hardware");
  }

  void name_slow_host(pb::Measurement& result, size_t host, const Suspects<size_t>& suspects,
                      double retested_speed) const {
    erase_where(*result.mutable_findings(), [&](const pb::Finding& finding) {
      return finding.code() == "slow-host" &&
             std::ranges::count(finding.hosts(), name_of(host)) > 0;
    });
    add_finding(result, "slow-in-survey",
                {{"first_share", suspects.speed_of(host)},
                 {"retested_share", retested_speed},
                 {"advice", advice_on(host, result, suspects)}},
                {name_of(host)});
    for (pb::HostFigure& figure : *result.mutable_hosts()) {
      if (figure.name() == name_of(host)) {
        (*figure.mutable_evidence())["retested_share_of_peer"] = retested_speed;
      }
    }
  }

  Session& session_;
  const Step& step_;
  double margin_;
  std::map<std::string, size_t> places_;
  std::map<std::pair<std::vector<size_t>, int>, std::vector<pb::Measurement>> reruns_;
};

}  // namespace

void retest_slow_hosts(Session& session, const Step& step, size_t first, double margin) {
  StepRetest retest(session, step, margin);
  const size_t end = session.result().results_size();
  for (size_t place = first; place < end; ++place) {
    pb::Measurement result = session.result().results(static_cast<int>(place));
    retest.judge(result, place - first);
    session.revise(place, std::move(result));
  }
}

}  // namespace lockstep
