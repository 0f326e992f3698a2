#include "controller/storage/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "controller/analysis/findings.h"
#include "controller/analysis/sources.h"
#include "controller/storage/hidden_cache.h"
#include "controller/storage/neighbours.h"
#include "controller/storage/observed_disks.h"

namespace lockstep {
namespace {

constexpr double kLeastProvenShare = 1 - kMostCachedShare;
// Readahead and journals may make up this much of a counter that several tests share.
constexpr double kSharedCounterSlack = 0.025;
// The machine's counters are coarse, so only a wide gap refutes.
constexpr double kLeastUnrefutedShare = 0.5;
// The least that any file system stores or sends for an entry, and for its inode.
constexpr double kEntryBytes = 16;
constexpr double kInodeBytes = 64;

// A counter, and how far it must have moved if the figure is true.
struct Demand {
  std::string counter;
  double amount = 0;
  // What it shows if it did.
  Source shows = Source::kUnproven;

  double least() const {
    return amount * (shows == Source::kUnproven ? kLeastUnrefutedShare : kLeastProvenShare);
  }
};

// What a figure says of its reads, or of its writes.
struct Assertion {
  bool writes = false;
  // 0 for metadata.
  double bytes = 0;
  // From the strongest down. A host is judged by the first whose counter it keeps.
  std::vector<Demand> demands;
  // The settings alone keep the storage out of it.
  bool by_request = false;
  Remedy remedy;
  double page = kPageBytes;

  const char* finding() const { return writes ? "unflushed" : "cached"; }
};

template <typename Holds>
std::vector<std::string> hosts_whose_target(const GroupRecord& record, const TargetSurvey& targets,
                                            const Holds& holds) {
  std::vector<std::string> names;
  for (const HostRecord& host : record.hosts) {
    const auto facts = targets.facts.find(host.host);
    if (facts != targets.facts.end() && holds(facts->second)) names.push_back(host.name);
  }
  return names;
}

// The smallest of the clients', so that no more is asked of the storage than it must have moved.
double page_of_clients(const TargetSurvey& targets) {
  uint64_t smallest = UINT64_MAX;
  for (const auto& [host, facts] : targets.facts) smallest = std::min(smallest, facts.page_bytes());
  return std::max(kPageBytes, targets.facts.empty() ? 0 : static_cast<double>(smallest));
}

Assertion assertion_of_reads(const FileWork& work, bool has_client_cache, double page) {
  Assertion assertion{
      .bytes = work.read_bytes,
      .by_request = work.warm,
      .remedy = work.warm && work.read_bytes > 0 ? Remedy("cold-reads") : work.cold_remedy};
  if (work.read_bytes == 0) {
    const double stored = (work.lookups * kInodeBytes) + (work.listed * kEntryBytes);
    assertion.demands = {{"device_read_bytes", stored, Source::kDevice},
                         work.listed > 0 ? Demand{"server_listing_bytes", stored, Source::kServer}
                                         : Demand{"rpc_calls", work.lookups, Source::kServer},
                         {"machine_read_bytes", stored}};
    return assertion;
  }
  assertion.page = page;
  const double pages = has_client_cache && !work.direct ? work.scattered_reads * page : 0;
  const double needed = std::max(work.read_bytes, pages);
  assertion.demands = {{"device_read_bytes", needed * work.unique_share, Source::kDevice},
                       {"server_read_bytes", needed, Source::kServer},
                       {"machine_read_bytes", needed * work.unique_share}};
  return assertion;
}

Assertion assertion_of_writes(const FileWork& work) {
  // Changes may cancel out, or share a block, so any write at all will do for them.
  const double stored = work.written_bytes > 0 ? work.written_bytes * work.unique_share : 1;
  return {.writes = true,
          .bytes = work.written_bytes,
          .demands = {{"device_written_bytes", stored, Source::kDevice},
                      work.written_bytes > 0
                          ? Demand{"server_written_bytes", work.written_bytes, Source::kServer}
                          : Demand{"rpc_calls", work.changes, Source::kServer},
                      {"machine_written_bytes", stored}},
          .by_request = work.unflushed,
          .remedy = work.unflushed                    ? Remedy("flush")
                    : work.changes > 0 || work.direct ? Remedy("mount-options")
                                                      : Remedy("direct-writes")};
}

// How an assertion stands against the counters of all hosts.
struct Reckoned {
  Source source = Source::kDevice;
  double moved = 0;
  bool all_counted = true;
  bool falls_short = false;
  // What the counters should have moved, and the part of it that some host's or all together lack.
  double needed = 0;
  double lacking = 0;
  // One host that reads from its cache can hide in a large fleet's total.
  std::vector<std::string> short_hosts;
};

Reckoned reckon(const pb::Measurement& measurement, const Assertion& assertion) {
  Reckoned reckoned;
  std::map<std::string, double> least_by_counter;
  for (const pb::HostFigure& host : measurement.hosts()) {
    double ops = 0;
    double bytes = 0;
    for (const pb::WorkerFigure& worker : host.workers()) {
      ops += worker.ops();
      bytes += worker.bytes();
    }
    if (ops == 0) continue;
    const auto demand = std::ranges::find_if(assertion.demands, [&](const Demand& candidate) {
      return host.evidence().contains(candidate.counter);
    });
    if (demand == assertion.demands.end()) {
      reckoned.source = Source::kUnproven;
      reckoned.all_counted = false;
      continue;
    }
    const double share =
        assertion.bytes > 0 ? bytes / measurement.bytes() : ops / measurement.ops();
    const double least = demand->least() * share;
    reckoned.needed += demand->amount * share;
    reckoned.lacking +=
        std::max(0.0, (demand->amount * share) - host.evidence().at(demand->counter));
    least_by_counter[demand->counter] += least;
    reckoned.source = std::min(reckoned.source, demand->shows);
    if (host.evidence().at(demand->counter) < least) reckoned.short_hosts.push_back(host.name());
  }
  // Hosts that share a device or a mount each see all of its traffic, so the total counts too.
  for (const auto& [counter, least] : least_by_counter) {
    const double moved = counter_of(measurement, counter).value_or(0);
    reckoned.moved += moved;
    reckoned.falls_short = reckoned.falls_short || moved < least;
  }
  reckoned.lacking = std::max(reckoned.lacking, reckoned.needed - reckoned.moved);
  reckoned.falls_short = reckoned.falls_short || !reckoned.short_hosts.empty();
  return reckoned;
}

Cause cause_of_shortfall(const Assertion& assertion, const Reckoned& reckoned,
                         const FileWork& work) {
  const bool by_machine = reckoned.source == Source::kUnproven;
  if (assertion.bytes == 0)
    return assertion.writes ? Cause("changes-unflushed") : Cause("lookups-cached");
  if (assertion.writes) return by_machine ? Cause("machine-write-short") : Cause("write-short");
  if (reckoned.moved >= kLeastProvenShare * assertion.bytes &&
      work.scattered_reads * assertion.page > assertion.bytes)
    return "pages-short";
  return by_machine ? Cause("machine-read-short") : Cause("read-short");
}

// How deep some work is shown to have gone, and how much of it a cache before that had.
struct Depth {
  Source source = Source::kUnproven;
  ShareBounds cached;
};

// The most of these bytes that can still have been in the clients' memory at the end.
double unwritten_share(const GroupRecord& record, double bytes) {
  double unwritten = 0;
  for (const HostRecord& host : record.hosts) {
    const auto signal = host.record.signals().find("unwritten_bytes");
    if (signal == host.record.signals().end()) return 1;
    unwritten += signal->second;
  }
  return std::min(1.0, unwritten / bytes);
}

// What the clients' own counters show.
Depth judge_at_clients(pb::Measurement& measurement, const Assertion& assertion,
                       const FileWork& work, const GroupRecord& record) {
  const Neighbours& neighbours = record.neighbours;
  const Reckoned reckoned = reckon(measurement, assertion);
  // Nothing says how many bytes metadata should move.
  ShareBounds cached = assertion.bytes > 0 ? bounds_of_counter(reckoned.needed - reckoned.lacking,
                                                               reckoned.needed, neighbours)
                                           : ShareBounds{0, reckoned.falls_short ? 1.0 : 0.0};
  if (reckoned.source == Source::kUnproven) cached = {reckoned.falls_short ? cached.low : 0, 1};
  if (assertion.bytes > 0 && reckoned.source > Source::kUnproven) {
    (*measurement
          .mutable_evidence())[assertion.writes ? "to_storage_share" : "from_storage_share"] =
        reckoned.moved / assertion.bytes;
  }
  if (reckoned.falls_short && neighbours.traffic_multiple > 1 && cached.low <= kMostCachedShare &&
      !assertion.by_request) {
    measurement.add_notes(
        "a cache had a part in this test or in one beside it, and they share the counter that "
        "would tell which");
    return {Source::kUnproven, cached};
  }
  if (reckoned.falls_short) {
    Facts facts;
    if (assertion.bytes > 0) {
      facts = {{"moved_bytes", reckoned.moved},
               {"counted_bytes", assertion.bytes},
               {"moved_share", reckoned.moved / assertion.bytes}};
    }
    if (work.scattered_reads > 0)
      facts["fetched_share"] = reckoned.moved / assertion.page / work.scattered_reads;
    add_finding(measurement, cause_of_shortfall(assertion, reckoned, work), facts,
                reckoned.short_hosts, assertion.remedy);
    return {Source::kMemory, cached};
  }
  // What other tests of the phase left of a counter may be their readahead and journals.
  const bool borrowed =
      neighbours.share_counters &&
      (assertion.bytes == 0 || assertion.by_request || cached.high > kMostCachedShare);
  const Source source = borrowed ? Source::kUnproven : reckoned.source;
  // With no flush, what a device wrote may have been another program's.
  if (assertion.writes && assertion.by_request && assertion.bytes > 0 && source == Source::kDevice)
    cached.high = std::max(cached.high, unwritten_share(record, assertion.bytes));
  // For metadata, a device's count may be of anything.
  const bool proven =
      source == Source::kServer || (source == Source::kDevice && assertion.bytes > 0 &&
                                    (!assertion.writes || cached.high <= kMostCachedShare));
  if (assertion.by_request && !proven) {
    add_finding(measurement, assertion.writes ? Cause("writes-unproven") : Cause("reads-unproven"),
                {}, {}, assertion.remedy);
    return {};
  }
  return {source, source == Source::kUnproven ? ShareBounds() : cached};
}

Depth judge_assertion(pb::Measurement& measurement, const GroupRecord& record,
                      const Assertion& assertion, const FileWork& work, const TargetSurvey& targets,
                      bool has_client_cache) {
  const auto in_memory = hosts_whose_target(
      record, targets, [](const pb::TargetFacts& facts) { return facts.in_memory(); });
  if (!in_memory.empty()) {
    add_finding(measurement, assertion.writes ? Cause("written-in-memory") : Cause("in-memory"), {},
                in_memory);
    return {Source::kMemory, {1, 1}};
  }
  // With no cache on this side, every operation is a call that the server answered.
  Depth near = assertion.bytes == 0 && !has_client_cache
                   ? Depth{Source::kServer}
                   : judge_at_clients(measurement, assertion, work, record);
  if (!targets.has_hidden_cache()) return near;
  // That device is only the way to the cache.
  if (near.source == Source::kDevice) near.source = Source::kUnproven;
  const Depth open{near.source, {near.cached.low, 1}};
  if (assertion.bytes == 0 || has_finding(measurement, assertion.finding())) return open;
  if (assertion.writes && work.unflushed) {
    add_finding(measurement, "uncommitted", {}, {}, "flush");
    return open;
  }
  // Where no counter shows what left the client, its eviction and its flush stand for one.
  if (near.source == Source::kUnproven && !record.neighbours.share_counters) near.cached = {0, 0};
  ShareBounds far = bound_hidden_cache(measurement, work, assertion.writes);
  far = far.narrowed_by(bound_by_observer(measurement, work, record.neighbours, assertion.writes));
  const ShareBounds cached{std::max(near.cached.low, far.low), near.cached.high + far.high};
  if (cached.high > kMostCachedShare) return {near.source, cached};
  return {targets.is_on_a_server() ? Source::kServerDisk : Source::kDevice, cached};
}

}  // namespace

ShareBounds bounds_of_counter(double moved, double needed, const Neighbours& neighbours) {
  if (needed <= 0) return {};
  const double lacking = std::max(0.0, 1 - (moved / needed));
  const double multiple = neighbours.traffic_multiple;
  if (multiple == 1) return {lacking, lacking};
  return {std::max(0.0, 1 - ((1 - lacking) * multiple)),
          std::min(1.0, (lacking * multiple) + (kSharedCounterSlack * (multiple - 1)))};
}

void judge_source(pb::Measurement& measurement, const GroupRecord& record, const FileWork& work,
                  const TargetSurvey& targets) {
  const bool has_client_cache =
      !targets.all_of([](const auto& facts) { return facts.page_bytes() == 0; });
  std::vector<Assertion> assertions;
  if (work.counts != FileWork::Counts::kWrites &&
      work.read_bytes + work.lookups + work.listed > 0) {
    assertions.push_back(assertion_of_reads(work, has_client_cache, page_of_clients(targets)));
  }
  if (work.counts != FileWork::Counts::kReads && work.written_bytes + work.changes > 0) {
    assertions.push_back(assertion_of_writes(work));
  }
  std::optional<Source> weakest;
  ShareBounds cached;
  // The counters of a phase that lost a host are short.
  if (measurement.ops() == 0 || !record.lost_hosts.empty()) assertions.clear();
  for (const Assertion& assertion : assertions) {
    const auto [source, own] =
        judge_assertion(measurement, record, assertion, work, targets, has_client_cache);
    cached =
        weakest ? ShareBounds{std::min(cached.low, own.low), std::max(cached.high, own.high)} : own;
    weakest = std::min(weakest.value_or(source), source);
    if (assertion.writes && assertion.bytes > 0 && work.latency_is_buffered)
      (*measurement.mutable_method())["latency"] = "to memory";
  }
  set_cached_share(measurement, cached);
  measurement.set_source(name_of(weakest.value_or(Source::kUnproven)));
  if (weakest > Source::kMemory) find_contended(measurement, work, record.neighbours);
  drop_neighbour_counters(measurement);
}

}  // namespace lockstep
