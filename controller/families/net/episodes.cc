#include "controller/families/net/episodes.h"

#include <fmt/format.h>

#include <fmt/chrono.h>
#include <algorithm>
#include <ctime>
#include <span>

#include "common/text.h"
#include "controller/analysis/findings.h"
#include "controller/families/net/culprits.h"

namespace lockstep {
namespace {

constexpr size_t kMostIncidents = 20;

std::string time_of_day(Instant instant) {
  const auto wall = std::chrono::system_clock::now() - (monotonic_now() - instant);
  return fmt::format("{:%T} UTC", fmt::gmtime(std::chrono::system_clock::to_time_t(wall)));
}

Episode typical_of(std::span<const Episode> together, const std::set<HostPair>& pairs) {
  std::vector<Episode> own;
  std::ranges::copy_if(together, std::back_inserter(own),
                       [&](const Episode& episode) { return pairs.contains(episode.pair); });
  const auto middle = [&](auto field) {
    std::ranges::sort(own, {}, field);
    return own[own.size() / 2].*field;
  };
  return {.round_began_at = middle(&Episode::round_began_at),
          .from = middle(&Episode::from),
          .to = middle(&Episode::to),
          .unending = middle(&Episode::unending),
          .before = middle(&Episode::before),
          .during = middle(&Episode::during)};
}

void add_incidents(std::vector<Incident>& incidents, const RoundRunner& runner,
                   std::span<const Episode> together, const std::set<HostPair>& measured) {
  std::set<HostPair> struck;
  for (const Episode& episode : together) struck.insert(episode.pair);
  for (const SharedPart& part : shared_parts(runner.session().hosts(), measured, struck))
    incidents.push_back({part.subject, part.hosts, typical_of(together, part.pairs)});
}

}  // namespace

std::string Incident::when() const {
  const auto offset = [this](Instant instant) {
    return fmt::format("{:.1f} s", std::max(0.0, to_seconds(instant - typical.round_began_at)));
  };
  return fmt::format("from {} to {} ({:.1f} s{}, beginning at {})", offset(typical.from),
                     typical.unending ? "the end" : offset(typical.to),
                     to_seconds(typical.to - typical.from), typical.unending ? " or more" : "",
                     time_of_day(typical.from));
}

std::vector<Incident> gather_incidents(const RoundRunner& runner, std::vector<Episode> episodes,
                                       const std::set<HostPair>& measured, Nanos slack) {
  std::ranges::stable_sort(episodes, {}, &Episode::from);
  std::vector<Incident> incidents;
  for (auto first = episodes.begin(); first != episodes.end();) {
    const auto last = std::find_if(first, episodes.end(), [&](const Episode& episode) {
      return episode.from > first->from + slack || episode.round_began_at != first->round_began_at;
    });
    add_incidents(incidents, runner, {first, last}, measured);
    first = last;
  }
  return incidents;
}

void report_incidents(std::vector<Incident> incidents, Cause cause,
                      const std::function<Facts(const Episode&)>& facts_of,
                      pb::Measurement& measurement) {
  if (incidents.size() > kMostIncidents) {
    measurement.add_notes(fmt::format("{} findings of {} are left out, as the shortest",
                                      incidents.size() - kMostIncidents, cause.words->code));
    std::ranges::stable_sort(incidents, {}, [](const Incident& incident) {
      return incident.typical.from - incident.typical.to;
    });
    incidents.resize(kMostIncidents);
    std::ranges::stable_sort(incidents, {}, [](const Incident& one) { return one.typical.from; });
  }
  for (const Incident& incident : incidents) {
    Facts facts = facts_of(incident.typical);
    facts.insert({{"subject", incident.subject}, {"when", incident.when()}});
    add_finding(measurement, cause, facts, incident.hosts);
  }
}

}  // namespace lockstep
