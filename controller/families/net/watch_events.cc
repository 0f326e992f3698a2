#include "controller/families/net/watch_events.h"

#include <fmt/format.h>
#include <algorithm>

#include "common/statistics.h"
#include "common/units.h"

namespace lockstep {
namespace {

// Pairs that one fault strikes can show it an interval apart.
constexpr Nanos kGatheringTime = 1200ms;
// A host that is cut off says nothing of its own pairs.
constexpr Nanos kLongestSilenceOfAPair = 1500ms;

}  // namespace

void WatchEvents::hear_of(HostPair pair, bool of_a_burst) {
  Heard& heard = heard_[pair];
  const Instant now = runner_.session().now();
  (of_a_burst ? heard.burst_at : heard.at) = now;
  if (!of_a_burst) latest_at_ = now;
  const Trouble trouble = pairs_.at(pair).trouble();
  if (std::exchange(heard.trouble, trouble) != trouble)
    due_at_ = std::min(due_at_, now + kGatheringTime);
}

void WatchEvents::raise_what_is_due() {
  raise_lost_hosts();
  if (runner_.session().now() < due_at_) return;
  due_at_ = Instant::max();
  for (const Trouble trouble :
       {Trouble::kFailed, Trouble::kLossy, Trouble::kNarrow, Trouble::kSlow})
    raise_new(trouble);
  raise_recoveries();
}

void WatchEvents::raise_lost_hosts() {
  Session& session = runner_.session();
  const std::vector<size_t> before = std::exchange(live_hosts_, session.live_hosts());
  std::vector<std::string> lost;
  for (const size_t host : before) {
    if (!std::ranges::binary_search(live_hosts_, host)) lost.push_back(runner_.name_of(host));
  }
  if (!lost.empty())
    session.raise({"host-down",
                   fmt::format("The watch has lost the agent on {}, and goes on without it.",
                               name_some(lost)),
                   lost});
}

void WatchEvents::raise_new(Trouble trouble) {
  std::set<HostPair> struck;
  Instant first_burst = Instant::max();
  for (const auto& [pair, heard] : heard_) {
    if (heard.trouble != trouble) continue;
    struck.insert(pair);
    first_burst = std::min(first_burst, heard.burst_at);
  }
  if (struck.empty()) return;
  // Only what has been heard lately can clear a pair, and one in worse trouble clears nothing.
  std::set<HostPair> known = struck;
  for (const auto& [pair, heard] : heard_) {
    const bool is_fresh = trouble == Trouble::kNarrow
                              ? heard.burst_at >= first_burst
                              : latest_at_ - heard.at < kLongestSilenceOfAPair;
    if (is_fresh && heard.trouble < trouble) known.insert(pair);
  }
  std::set<HostPair> told;
  for (const Alarm& alarm : alarms_) {
    if (alarm.trouble >= trouble) told.insert(alarm.part.pairs.begin(), alarm.part.pairs.end());
  }
  for (SharedPart& part : shared_parts(runner_.session().hosts(), known, struck)) {
    const auto is_told = [&](HostPair pair) { return told.contains(pair); };
    const auto same = std::ranges::find_if(alarms_, [&](const Alarm& alarm) {
      return alarm.trouble >= trouble && !alarm.part.is_of_links &&
             (alarm.part.hosts == part.hosts ||
              (part.is_of_links && alarm.part.hosts.size() == 1 &&
               std::ranges::all_of(part.pairs, [&](HostPair pair) {
                 return runner_.name_of(pair.from) == alarm.part.hosts[0] ||
                        runner_.name_of(pair.to) == alarm.part.hosts[0];
               })));
    });
    if (same != alarms_.end()) {
      same->part.pairs.merge(part.pairs);
      continue;
    }
    if (std::ranges::all_of(part.pairs, is_told)) continue;
    // It takes the place of what was told of some of its pairs.
    std::erase_if(alarms_, [&](const Alarm& alarm) {
      return alarm.trouble <= trouble && std::ranges::includes(part.pairs, alarm.part.pairs);
    });
    const char* kind = trouble == Trouble::kFailed  ? "path-failed"
                       : trouble == Trouble::kLossy ? "path-lossy"
                                                    : "path-slow";
    runner_.session().raise({kind, describe(trouble, part), part.hosts});
    alarms_.push_back({trouble, std::move(part)});
  }
}

void WatchEvents::raise_recoveries() {
  std::set<std::string> said;
  std::erase_if(alarms_, [&](const Alarm& alarm) {
    if (std::ranges::any_of(alarm.part.pairs, [&](HostPair pair) {
          return heard_.at(pair).trouble != Trouble::kNone;
        }))
      return false;
    if (said.insert(alarm.part.subject).second) {
      runner_.session().raise({"path-recovered",
                               fmt::format("All is well again with {}.", alarm.part.subject),
                               alarm.part.hosts});
    }
    return true;
  });
}

std::string WatchEvents::describe(Trouble trouble, const SharedPart& part) const {
  const auto typical = [&](const auto& read) {
    std::vector<double> values;
    values.reserve(part.pairs.size());
    for (const HostPair pair : part.pairs) values.push_back(std::invoke(read, pairs_.at(pair)));
    return median(values);
  };
  if (trouble == Trouble::kFailed) return fmt::format("No probe is answered for {}.", part.subject);
  if (trouble == Trouble::kLossy)
    return fmt::format("About {} of the probes are being lost for {}.",
                       format_share(typical(&PathHealth::lost_share)), part.subject);
  if (trouble == Trouble::kNarrow) {
    const auto bytes = static_cast<double>(runner_.test().flows.back().block);
    return fmt::format("The bandwidth of {} has fallen to about {}, from {}.", part.subject,
                       format_bit_rate(1e9 * bytes / typical(&PathHealth::burst_ns)),
                       format_bit_rate(1e9 * bytes / typical(&PathHealth::usual_burst_ns)));
  }
  return fmt::format(
      "The round trip of {} has risen to {}, from {}.", part.subject,
      format_ns(typical([](const PathHealth& health) { return health.slowing().value().during; })),
      format_ns(typical([](const PathHealth& health) { return health.slowing().value().before; })));
}

}  // namespace lockstep
