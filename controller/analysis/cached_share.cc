#include "controller/analysis/cached_share.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <cmath>

#include "common/statistics.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/sources.h"

namespace lockstep {
namespace {

// A place in a cache may take this much longer at its first read, when no CPU has seen it lately.
constexpr double kFirstReadSlackNs = 25e3;
// The quickest disk adds this much to a read.
constexpr double kLeastDiskNs = 70e3;
// For each bound on each count.
constexpr double kRisk = 0.004;

// How many of some reads were quick, and Clopper and Pearson's bounds on the chance of that.
struct QuickReads {
  double quick = 0;
  double all = 0;

  void add(std::span<const double> times_ns, double limit_ns) {
    quick += static_cast<double>(
        std::ranges::count_if(times_ns, [&](double ns) { return ns <= limit_ns; }));
    all += static_cast<double>(times_ns.size());
  }
  double share() const { return quick / all; }
  double least() const { return boost::math::binomial::find_lower_bound_on_p(all, quick, kRisk); }
  double most() const { return boost::math::binomial::find_upper_bound_on_p(all, quick, kRisk); }
};

// Against a limit that `limit_of` makes from each host's second reads.
struct Counts {
  QuickReads first;
  QuickReads again;
  // Those that would be quick even with a disk's time added.
  QuickReads from_disk;
};

template <typename Limit>
Counts count_quick(std::span<const pb::PlaceTimes> hosts, const Limit& limit_of) {
  Counts counts;
  for (const pb::PlaceTimes& host : hosts) {
    if (host.again_ns().empty()) continue;
    const std::vector<double> again(host.again_ns().begin(), host.again_ns().end());
    const double limit_ns = limit_of(again);
    counts.first.add({host.first_ns().data(), static_cast<size_t>(host.first_ns_size())},
                     limit_ns + kFirstReadSlackNs);
    counts.again.add(again, limit_ns);
    counts.from_disk.add(again, limit_ns + kFirstReadSlackNs - kLeastDiskNs);
  }
  return counts;
}

}  // namespace

ShareBounds ShareBounds::narrowed_by(ShareBounds other) const {
  const double at_least = std::max(low, other.low);
  const double at_most = std::min(high, other.high);
  // Evidence that disagrees proves no more than its weaker part.
  return at_least <= at_most ? ShareBounds{at_least, at_most}
                             : ShareBounds{std::min(low, other.low), std::max(high, other.high)};
}

ShareBounds cached_share_of(const pb::Measurement& figure) {
  return figure.has_cached_share()
             ? ShareBounds{figure.cached_share().low(), figure.cached_share().high()}
             : ShareBounds();
}

void set_cached_share(pb::Measurement& figure, ShareBounds bounds) {
  // Outwards, to a thousandth.
  figure.mutable_cached_share()->set_low(std::floor(std::clamp(bounds.low, 0.0, 1.0) * 1000) /
                                         1000);
  figure.mutable_cached_share()->set_high(
      std::ceil((std::clamp(bounds.high, 0.0, 1.0) * 1000) - 1e-6) / 1000 + 0.0);
}

bool is_proven(const pb::Measurement& figure) {
  return !figure.has_cached_share() || figure.cached_share().high() <= kMostCachedShare;
}

bool asks_for_a_cache(const pb::Measurement& figure) {
  const std::string cache = param_text(figure, "cache");
  return cache == "warm" || (cache == "server" && figure.source() != name_of(Source::kMemory));
}

std::string cached_share_in_words(const pb::Measurement& figure) {
  if (!figure.has_cached_share()) return figure.source();
  const std::string work = figure.test() + " " + param_text(figure, "case");
  const bool writes = std::ranges::any_of(
      std::array{"write", "flush", "create", "delete", "mkdir", "rmdir", "rename", "unlink"},
      [&](const char* word) { return work.find(word) != std::string::npos; });
  if (is_proven(figure)) return writes ? "to the disks" : "from the disks";
  const auto [low, high] = cached_share_of(figure);
  const bool is_clients = figure.source() == name_of(Source::kMemory);
  const std::string cache =
      fmt::format("{} {}", writes ? "in" : "from",
                  is_clients                                    ? "the client's memory"
                  : figure.source() == name_of(Source::kServer) ? "the server's cache"
                                                                : "a cache");
  if (low <= kMostCachedShare && high == 1) return is_clients ? "partly " + cache : "not known";
  const auto least = static_cast<int>(100 * low);
  const auto most = static_cast<int>(std::ceil(100 * high));
  return least >= 99 ? "all " + cache : fmt::format("{} to {}% {}", least, most, cache);
}

Residency residency_in(std::span<const pb::PlaceTimes> hosts) {
  Residency residency;
  std::vector<double> first;
  std::vector<double> again;
  for (const pb::PlaceTimes& host : hosts) {
    first.insert(first.end(), host.first_ns().begin(), host.first_ns().end());
    again.insert(again.end(), host.again_ns().begin(), host.again_ns().end());
  }
  if (first.empty() || again.empty()) return residency;
  residency.places = static_cast<double>(first.size());
  residency.first_ns = median(first);
  residency.again_ns = median(again);
  double least_high = HUGE_VAL;
  // A low limit tells a disk from a cache on a noisy path, and a high one loses fewer places.
  for (const double share : {0.5, 0.75, 0.9}) {
    const Counts counts =
        count_quick(hosts, [&](const auto& times) { return quantile(times, share); });
    // A place in the cache is quick as often as a second read is, and one on a disk far less often.
    const double mistaken = counts.from_disk.quick == 0 ? 0 : counts.from_disk.most();
    if (const double high = counts.first.most() / counts.again.least(); high < least_high) {
      least_high = high;
      residency.held.high = std::min(high, 1.0);
      residency.estimate = std::min(counts.first.share() / counts.again.share(), 1.0);
    }
    if (mistaken < 1)
      residency.held.low =
          std::max(residency.held.low, (counts.first.least() - mistaken) / (1 - mistaken));
  }
  residency.held.low = std::min(residency.held.low, residency.held.high);
  const Counts far = count_quick(hosts, [](const auto& times) {
    return quantile(times, 0.9) + (2 * (quantile(times, 0.9) - median(times)));
  });
  const double late = (1 - far.again.share()) * residency.places;
  residency.is_whole = far.first.all - far.first.quick <= late + 1 + (2 * std::sqrt(2 * late));
  return residency;
}

}  // namespace lockstep
