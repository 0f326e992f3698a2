#include "controller/analysis/limits.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>

#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/limit_rules.h"

namespace lockstep {
namespace {

// The hosts that have one limit.
struct Sharers {
  NamedLimit limit;
  std::vector<std::string> hosts;
  double value = 0;
  // Each host's arithmetic, by its rate. It names no host, since a redacted copy keeps it.
  std::multimap<double, std::string> texts;
};

// Hosts can have one limit at different rates, as behind links of different speeds.
std::string typical_text(const Sharers& sharers) {
  constexpr double kTellingDifference = 1.5;
  const auto& texts = sharers.texts;
  const std::string& middle = std::next(texts.begin(), std::ssize(texts) / 2)->second;
  const bool differ = texts.rbegin()->first > kTellingDifference * texts.begin()->first &&
                      texts.rbegin()->second != texts.begin()->second;
  return differ ? "the hosts differ, and on one of them " + middle : middle;
}

bool is_observer(const HostRecord& host) {
  return host.record.lanes().empty() && !HostSignals(host.record).has("stream_cpu_share");
}

void find_throttled(pb::Measurement& figure, const GroupRecord& record) {
  std::vector<std::string> hosts;
  Facts facts;
  for (const HostRecord& host : record.hosts) {
    const HostSignals own(host.record);
    if (own["cpu_throttled_share"] < kLeastThrottledShare) continue;
    hosts.push_back(host.name);
    facts = {{"cpus", own["cpu_quota"]}, {"throttled_share", own["cpu_throttled_share"]}};
  }
  if (!hosts.empty()) add_finding(figure, "throttled", facts, hosts);
}

// Each part by the host on which it was fullest.
void describe_path(pb::Limit& limit, const GroupRecord& record) {
  const auto add = [&](const char* part, bool on_server, const auto& share_of) {
    pb::PathPart& shown = *limit.add_path();
    shown.set_part(part);
    for (const HostRecord& host : record.hosts) {
      const std::optional<double> share = share_of(HostSignals(host.record));
      if (share && is_observer(host) == on_server)
        shown.set_busy_share(std::clamp(*share, shown.busy_share(), 1.0));
    }
  };
  const auto signal = [](const char* name) {
    return [name](const HostSignals& end) {
      return end.has(name) ? std::optional(end[name]) : std::nullopt;
    };
  };
  const auto any_has = [&](const char* name) {
    return std::ranges::any_of(record.hosts, [&](const HostRecord& host) {
      return !is_observer(host) && HostSignals(host.record).has(name);
    });
  };
  if (any_has("stream_cpu_share")) {
    add("client CPU", false, signal("stream_cpu_share"));
    add("client link", false, signal("link_share"));
    return;
  }
  const bool has_server = any_has("round_trip_ns");
  if (!has_server && !any_has("device_busy_share")) return;
  add("client CPU", false, [](const HostSignals& end) { return end.worker_cpu_share(); });
  if (has_server) {
    add("client link", false, signal("link_share"));
    add("server link", true, signal("link_share"));
    add("server CPU", true, signal("machine_cpu_share"));
  }
  add("disks", has_server, signal("device_busy_share"));
}

std::vector<Sharers> limits_by_host(const pb::Measurement& figure, const GroupRecord& record) {
  const auto observer = std::ranges::find_if(record.hosts, is_observer);
  std::optional<HostSignals> server;
  if (observer != record.hosts.end()) server.emplace(observer->record);
  bool server_is_a_client = false;
  double busiest_stream = 0;
  for (const HostRecord& host : record.hosts) {
    server_is_a_client |= server && !is_observer(host) && host.machine_id == observer->machine_id;
    busiest_stream = std::max(busiest_stream, HostSignals(host.record)["stream_cpu_share"]);
  }
  const double workers = std::max(workers_of(figure), 1.0);
  std::vector<Sharers> all;
  for (int place = 0; place < figure.hosts_size(); ++place) {
    if (is_observer(record.hosts[place])) continue;
    const pb::HostFigure& host = figure.hosts(place);
    NamedLimit limit = limit_in({figure, host, HostSignals(record.hosts[place].record), server,
                                 server_is_a_client, busiest_stream, workers});
    auto same =
        std::ranges::find(all, limit.rank, [](const Sharers& other) { return other.limit.rank; });
    if (same == all.end() || same->limit.code != limit.code) same = all.insert(all.end(), {limit});
    same->texts.emplace(host.value(), std::move(limit.text));
    same->hosts.push_back(host.name());
    same->value += host.value();
  }
  return all;
}

void fill_limit(pb::Limit& limit, const Sharers& sharers) {
  limit.set_code(sharers.limit.code);
  limit.set_text(typical_text(sharers));
  limit.set_remedy(sharers.limit.remedy);
  limit.mutable_hosts()->Assign(sharers.hosts.begin(), sharers.hosts.end());
}

}  // namespace

void name_limit(pb::Measurement& figure, const GroupRecord& record) {
  find_throttled(figure, record);
  if (!figure.has_value() || !figure.unit().ends_with("/s")) return;
  std::vector<Sharers> all = limits_by_host(figure, record);
  if (all.empty()) return;
  // The two ends of a stream have one limit, which the end with the better evidence names.
  const bool has_streams = HostSignals(record.hosts[0].record).has("stream_cpu_share");
  std::ranges::sort(all, {}, [&](const Sharers& sharers) {
    return std::pair(has_streams ? 0 : -sharers.value, sharers.limit.rank);
  });
  pb::Limit& limit = *figure.mutable_limit();
  fill_limit(limit, all[0]);
  // A mesh also has streams between the other hosts.
  const bool is_mesh = figure.hosts_size() > 2 && param_text(figure, "pattern") == "mesh";
  for (size_t other = 1; other < all.size() && (!has_streams || is_mesh); ++other)
    fill_limit(*limit.add_others(), all[other]);
  describe_path(limit, record);
}

void rename_limit(pb::Measurement& figure, const std::string& code, const std::string& text,
                  const std::string& remedy) {
  pb::Limit& limit = *figure.mutable_limit();
  limit.set_code(code);
  limit.set_text(text);
  limit.set_remedy(remedy);
}

void name_offer_as_limit(pb::Measurement& figure) {
  constexpr double kMetShare = 0.9;
  if (!figure.has_limit() || figure.value() < kMetShare * figure.offered()) return;
  figure.mutable_limit()->clear_others();
  rename_limit(figure, "offered", "Lockstep paced the test at this rate",
               "A higher rate, or none, finds the most.");
}

std::string limit_name(const std::string& code) {
  static const std::map<std::string, std::string> kNames = {
      {"device", "the device"},           {"server-disk", "the server's disks"},
      {"server-cpu", "the server's CPU"}, {"server", "the server"},
      {"network", "the network"},         {"window", "a window"},
      {"client-cpu", "the client's CPU"}, {"cpu-quota", "a CPU quota"},
      {"io-quota", "an I/O quota"},       {"offered", "the offered load"},
      {"unknown", "something unknown"}};
  return kNames.contains(code) ? kNames.at(code) : code;
}

std::string limit_in_words(const pb::Limit& limit, bool with_remedy) {
  if (limit.code().empty()) return "";
  const auto sentence = [&](const pb::Limit& one) {
    const std::string where =
        limit.others().empty() ? "" : " on " + name_some({one.hosts().begin(), one.hosts().end()});
    return fmt::format(
        "{}{}: {}.{}",
        one.code() == "unknown" ? "The limit is not known" : "Limited by " + limit_name(one.code()),
        where, one.text(), with_remedy && !one.remedy().empty() ? " " + one.remedy() : "");
  };
  std::string words = sentence(limit);
  for (const pb::Limit& other : limit.others()) words += " " + sentence(other);
  return printable(words);
}

}  // namespace lockstep
