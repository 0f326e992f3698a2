#include <fmt/format.h>
#include <algorithm>
#include "controller/analysis/cached_share.h"
#include "controller/analysis/limit_rules.h"
#include "controller/analysis/limits.h"
#include "controller/analysis/steady.h"
#include "controller/search/latency_limit.h"
#include "controller/search/search.h"

namespace lockstep {
namespace {

// A smaller set gives a sample too few places.
constexpr double kLeastSetBytes = 64.0 * kMiB;
// One pass takes between these, and is as large as the cache if it can be.
constexpr double kShortestPassSeconds = 2.6;
constexpr double kLongestPassSeconds = 15;
constexpr double kLeastOperationsOfAWorker = 16;
constexpr double kLeastTurnsOfAQueue = 10;
// A test that ends by the clock must not come round to what it has read.
constexpr double kSpareShareOfTime = 1.3;
constexpr double kWritingShareOfBudget = 0.35;
// Smaller operations move far fewer bytes than the ballast did.
constexpr double kLargeOperationBytes = 256.0 * kKiB;

double seconds_of_work(const Trial& asked, const SetFacts& facts) {
  if (asked.settings.is_on("until-steady"))
    return (kLeastShareOfWait * to_seconds(facts.longest)) + 5;
  return facts.longest == 0ns && asked.settings.is_on("latency-limit")
             ? to_seconds(kUsualConfirmation)
             : to_seconds(facts.longest);
}

double set_bytes_beyond(const OutgrownCache& cache, const Trial& asked, const SetFacts& facts) {
  const double rate = cache.bytes_per_s;
  double pass = std::clamp(cache.cache_bytes, kShortestPassSeconds * cache.likely_bytes_per_s,
                           kLongestPassSeconds * rate);
  // Only a large set of objects can be sampled.
  if (facts.holds_objects) pass = kLongestPassSeconds * rate;
  if (facts.operation_bytes < kLargeOperationBytes) pass = std::min(pass, facts.space_bytes);
  // What is in flight at the end is counted only roughly.
  const auto depth = static_cast<double>(depth_of(asked.settings));
  const double operations = std::max(kLeastOperationsOfAWorker, kLeastTurnsOfAQueue * depth);
  pass = std::max(pass, operations * static_cast<double>(facts.workers) * facts.operation_bytes);
  const double timed =
      rate * std::min(kSpareShareOfTime * seconds_of_work(asked, facts),
                      kWritingShareOfBudget * to_seconds(asked.settings.duration("budget")));
  return std::max(kLeastSetBytes, std::min(std::max(pass, timed), cache.room_bytes));
}

// Where the same path carries far more from the cache, the disks took most of the time.
void blame_the_disks(pb::Measurement& figure, const OutgrownCache& cache,
                     double cached_bytes_per_s) {
  constexpr double kLeastGainOfCache = 2;
  // A write that is far slower than any read may have another cause.
  constexpr double kLeastShareOfColdRead = 0.7;
  if (figure.limit().code() != "unknown" || figure.unit() != "B/s" ||
      figure.source() != "server-disk" || !offers_a_disk_enough(figure) ||
      cached_bytes_per_s < kLeastGainOfCache * figure.value() ||
      figure.value() < kLeastShareOfColdRead * cache.likely_bytes_per_s)
    return;
  rename_limit(figure, "server-disk",
               fmt::format("the network and the server can carry {} from the server's cache",
                           format_value(cached_bytes_per_s, "B/s")),
               "Only faster or more disks would give much more.");
}

// The first cold read again, on a set that the cache holds.
void measure_the_cache(const OutgrownCache& cache, const Trial& sized, const std::string& test,
                       const Trials& trials, Figures& results) {
  const auto is_that_read = [&](const pb::Measurement& figure) {
    return figure.test().ends_with("." + test);
  };
  if (std::ranges::none_of(results, is_that_read) || cache.cache_bytes < kLeastSetBytes / 4) return;
  Trial warm = sized.probe(test, "measuring the cache");
  warm.settings.set("cache", "server");
  warm.has_ballast = false;
  warm.working_set = std::min(sized.working_set, static_cast<uint64_t>(cache.cache_bytes / 8));
  warm.duration = 1s;
  warm.ops_per_s = 0;
  pb::Measurement figure = run_for_headline(trials, warm);
  if (!figure.has_value()) return;
  const bool is_one_load = !sized.settings.is_on("saturate");
  const double bytes_per_s = figure.ops_per_s() * figure.bytes() / figure.ops();
  for (pb::Measurement& beyond : results) {
    if (is_that_read(beyond)) (*beyond.mutable_evidence())["cache_bytes_per_s"] = bytes_per_s;
    if (is_one_load) blame_the_disks(beyond, cache, bytes_per_s);
  }
  // It stands beside the real figure, and is held to nothing.
  figure.clear_findings();
  if (is_one_load) *figure.mutable_params() = std::ranges::find_if(results, is_that_read)->params();
  (*figure.mutable_params())["case"].set_string_value("cache");
  results.push_back(std::move(figure));
}

void outgrow_the_cache(const Trial& asked, const Trials& trials, Figures& results) {
  const std::optional<OutgrownCache> cache = trials.outgrow(asked);
  Trial sized = asked;
  sized.has_ballast = cache.has_value();
  const SetFacts facts = cache && asked.is_size_open ? trials.inspect(asked) : SetFacts();
  if (cache && asked.is_size_open) {
    const double bytes = cache->is_outgrown ? set_bytes_beyond(*cache, asked, facts)
                                            : std::min(facts.space_bytes, cache->room_bytes);
    // The ballast has taken up to a quarter of the space.
    sized.working_set = static_cast<uint64_t>(
        std::clamp(bytes, 1.0, std::max(1.0, static_cast<double>(facts.most_bytes) / 2)));
  }
  results = trials.run(sized);
  if (!cache || !cache->is_outgrown || asked.settings.is_on("beyond-cache")) return;
  for (pb::Measurement& figure : results)
    (*figure.mutable_evidence())["cache_bytes"] = cache->cache_bytes;
  if (cache->cache_bytes > 0)
    trials.note(
        fmt::format("The storage has a cache of about {}.", format_bytes(cache->cache_bytes)));
  const auto is_left_in_doubt = [](const pb::Measurement& figure) {
    return !is_proven(figure) && figure.findings().empty() && cached_share_of(figure).high < 1;
  };
  if (std::ranges::any_of(results, is_left_in_doubt))
    trials.note(
        "Lockstep wrote more than the cache holds, but could not rule out cache hits. To settle "
        "that, start an agent on the server and add --observe SERVER.");
  if (asked.is_size_open) measure_the_cache(*cache, sized, facts.cold_read, trials, results);
}

}  // namespace

Options outgrowing_options() {
  return grouped(
      "Searches",
      {Option::duration(
           "budget", "The most time for outgrowing a server's cache; given, it does so at any size",
           1s)
           .by_default("3m"),
       Option::size(
           "max-size",
           "The most space for that (default: a quarter of what is free), or for --beyond-cache",
           INT64_MAX),
       Option::size("server-cache", "The size of the server's cache, if you know it", INT64_MAX)});
}

Search outgrow_search() {
  return {.scope = Search::Scope::kAllTests,
          .options = outgrowing_options(),
          .applies =
              [](const Trial& asked) {
                return asked.is_size_open ||
                       (asked.settings.meets("cache=cold") && !asked.settings.is_on("existing") &&
                        !asked.settings.is_on("file") &&
                        (asked.settings.is_on("budget") || asked.settings.is_on("beyond-cache")));
              },
          .steer = outgrow_the_cache,
          .foresee = [](Trial&, const Trials&, Step& step) { step.may_outgrow = true; }};
}

}  // namespace lockstep
