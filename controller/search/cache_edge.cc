#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include "common/error.h"
#include "common/statistics.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "controller/search/search.h"

namespace lockstep {
namespace {

// All workers together. It fits any cache worth finding.
constexpr uint64_t kFirstSetBytes = 16 * kMiB;
// A rate this far below the cache's is beyond it, and two this close have settled.
constexpr double kDroppedShare = 0.6;
constexpr double kSettledShare = 0.9;
// A shorter reading is mostly chance.
constexpr Nanos kShortestReading = 300ms;

// Doubles a working set until reading it again no longer comes from a cache.
class CacheEdge {
 public:
  // A read that `is_warm` has its files read beforehand, and looks for this host's own cache.
  CacheEdge(Trial read, bool is_warm, const Trials& trials)
      : read_(std::move(read)), is_warm_(is_warm), trials_(trials) {
    read_.ops_per_s = 0;
  }

  // Each of the halvings places the edge twice as closely.
  void find(uint64_t first, uint64_t most, int halvings) {
    for (size = std::min(first, most);; size = std::min(2 * size, most)) {
      read_.working_set = size;
      last = read(0);
      if (!last.has_value()) return;
      if (beyond.empty() && fits(last, 0)) {
        cached.push_back(curve[last.working_set()]);
      } else {
        if (beyond.empty()) narrow_down(last.working_set(), halvings);
        beyond.push_back(curve[last.working_set()] = last.value());
      }
      if (size == most || (is_warm_ ? !beyond.empty() : has_settled())) return;
      size = std::max(size, static_cast<uint64_t>(last.working_set()));
    }
  }

  bool has_settled() const {
    if (beyond.size() < 2) return false;
    const auto [low, high] = std::minmax({beyond.back(), beyond.rbegin()[1]});
    return low >= kSettledShare * high;
  }

  // The last working set that was asked for, and its first reading.
  uint64_t size = 0;
  pb::Measurement last;
  // The largest that came from the cache.
  double fitting = 0;
  // The rates on either side of the edge, and all of them by working set.
  std::vector<double> cached;
  std::vector<double> beyond;
  std::map<double, double> curve;

 private:
  pb::Measurement read(uint64_t part, Nanos duration = 0ns) {
    read_.part = part;
    read_.duration = duration;
    return run_for_headline(trials_, read_);
  }

  bool fits(const pb::Measurement& first, uint64_t part) {
    // Some caches take only what has been read.
    const Nanos duration =
        from_seconds(first.window_s()) < kShortestReading ? kShortestReading : 0ns;
    const double rate = curve[first.working_set()] =
        is_warm_ ? first.value() : read(part, duration).value();
    bool is_cached = cached.empty() || std::max(rate, part == 0 ? first.value() : 0) >=
                                           kDroppedShare * median(cached);
    // A fast device hides the drop, and a busy CPU imitates one, so counters decide if they can.
    if (const auto supplied = counter_of(first, "from_storage_share"); supplied && is_warm_)
      is_cached = *supplied < 0.1;
    if (is_cached) fitting = std::max(fitting, first.working_set());
    return is_cached;
  }

  // On a part of the files that are there.
  void narrow_down(double too_large, int halvings) {
    for (int halving = 0; halving < halvings; ++halving) {
      const double middle = (fitting + too_large) / 2;
      const auto part = static_cast<uint64_t>(middle);
      if (!fits(read(part), part)) too_large = middle;
    }
  }

  Trial read_;
  bool is_warm_;
  const Trials& trials_;
};

void describe_edge(pb::Measurement& read, const CacheEdge& edge, bool met_max_size) {
  const double largest = edge.last.working_set();
  if (!read.has_curve())
    *read.mutable_curve() = make_curve({"working set", "B", "read rate", "B/s"}, edge.curve);
  if (edge.beyond.empty()) {
    read.add_notes(fmt::format(
        "--beyond-cache found no edge up to {}: a cache is larger ({}), or none sets the rate",
        format_bytes(largest), met_max_size ? "raise --max-size" : "free some space"));
    return;
  }
  (*read.mutable_evidence())["cache_bytes"] = edge.fitting;
  (*read.mutable_evidence())["cache_bytes_per_s"] = median(edge.cached);
  read.add_notes(fmt::format("a cache of about {} gives {}, and this figure is from {} of data",
                             format_bytes(edge.fitting), format_value(median(edge.cached), "B/s"),
                             format_bytes(largest)));
  if (edge.has_settled()) {
    read.add_marks("beyond-cache");
  } else {
    add_finding(read, "still-dropping", {{"set_bytes", largest}}, {},
                met_max_size ? Remedy("max-size") : Remedy("free-space"));
  }
}

void go_beyond_cache(const Trial& asked, const Trials& trials, Figures& results) {
  Trial least = asked;
  least.working_set = 1;
  const SetFacts facts = trials.inspect(least);
  const uint64_t max_size =
      asked.settings.has("max-size") ? asked.settings.number("max-size") : 1024 * kGiB;
  CacheEdge edge(asked.probe(facts.cold_read, "finding the cache's edge"), false, trials);
  edge.find(facts.given_bytes > 0 ? facts.given_bytes : kFirstSetBytes,
            std::min(facts.most_bytes, max_size), 2);
  Trial beyond = asked;
  beyond.working_set = edge.size;
  results = trials.run(beyond);
  // After the loss of a host, the survivors are another system.
  if (!edge.last.has_value()) return;
  for (pb::Measurement& figure : results) {
    if (figure.test() == edge.last.test() && figure.has_value())
      describe_edge(figure, edge, edge.size == max_size);
  }
}

void foresee_beyond_cache(Trial& checked, const Trials& trials, Step& step) {
  if (trials.inspect(checked).cold_read.empty()) {
    throw bad_input(
        "--beyond-cache steers by a test that reads the files' contents cold; add one to --tests");
  }
  foresee_any_size(checked, trials, step);
}

void measure_cache_size(const Trial& asked, const Trials& trials, Figures& results) {
  const SetFacts facts = trials.inspect(asked);
  const uint64_t most = facts.given_bytes > 0
                            ? facts.given_bytes
                            : std::min(facts.most_bytes, facts.memory_bytes / 2 * 3);
  CacheEdge edge(asked.probe(asked.test(), "disk.cachesize"), true, trials);
  edge.find(8 * kMiB * facts.workers, most, 4);
  pb::Measurement& size = results.emplace_back();
  size.set_test(edge.last.test());
  size.set_unit(unit_symbol(Unit::kBytes));
  for (const auto& [name, value] : edge.last.params()) {
    if (name == "block" || name == "clients" || name == "target")
      (*size.mutable_params())[name] = value;
  }
  *size.mutable_lost_hosts() = edge.last.lost_hosts();
  if (!edge.last.has_value()) return;
  // Agents on one machine fill one cache.
  for (const auto& [name, share] : facts.machine_shares) {
    pb::HostFigure& host = *size.add_hosts();
    host.set_name(name);
    host.set_value(std::round(edge.fitting * share));
    size.set_value(std::max(size.value(), host.value()));
  }
  *size.mutable_curve() = make_curve({"working set", "B", "re-read rate", "B/s"}, edge.curve);
  size.set_working_set(edge.last.working_set());
  if (edge.beyond.empty())
    size.add_notes("the largest size tried still fitted, so the cache is at least this");
}

void foresee_cache_size(Trial& checked, const Trials& trials, Step& step) {
  if (trials.inspect(checked).given_bytes > 0) return;
  if (checked.tests.size() == 1) checked.working_set = 1;
  step.space_bytes = 0;
  step.searches_for_space = true;
}

}  // namespace

Search beyond_cache_search() {
  return {
      .scope = Search::Scope::kAllTests,
      .options = {Option::flag("beyond-cache",
                               "Grow the working set until the read rate drops and settles")
                      .fixing_size()
                      .not_with("size=auto wear-out fit file-size part", "both choose the size")
                      .not_with(
                          "keep",
                          "it writes larger and larger files, and kept ones must stay as they are")
                      .not_with("cache=warm,server invalidate=never,once tests=cachesize",
                                "that measures a cache on purpose")},
      .applies = [](const Trial& asked) { return asked.settings.is_on("beyond-cache"); },
      .steer = go_beyond_cache,
      .foresee = foresee_beyond_cache};
}

Search cache_size_search() {
  return {.scope = Search::Scope::kOneTest,
          .applies =
              [](const Trial& asked) { return std::ranges::count(asked.tests, "cachesize") > 0; },
          .steer = measure_cache_size,
          .foresee = foresee_cache_size};
}

}  // namespace lockstep
