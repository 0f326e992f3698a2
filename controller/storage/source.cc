#include "controller/storage/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "controller/analysis/findings.h"
#include "controller/analysis/sources.h"
#include "controller/storage/neighbours.h"
#include "controller/storage/server_cache.h"

namespace lockstep {
namespace {

constexpr double kLeastProvenShare = 0.9;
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
    const double least = demand->least() * (assertion.bytes > 0 ? bytes / measurement.bytes()
                                                                : ops / measurement.ops());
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

// What the clients' own counters show.
Source judge_at_clients(pb::Measurement& measurement, const Assertion& assertion,
                        const FileWork& work, bool shares_counters) {
  const Reckoned reckoned = reckon(measurement, assertion);
  if (assertion.bytes > 0 && reckoned.source > Source::kUnproven) {
    (*measurement
          .mutable_evidence())[assertion.writes ? "to_storage_share" : "from_storage_share"] =
        reckoned.moved / assertion.bytes;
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
    return Source::kMemory;
  }
  // What other tests of the phase left of a counter may be their readahead and journals.
  const bool borrowed = shares_counters && (assertion.bytes == 0 || assertion.by_request);
  const Source source = borrowed ? Source::kUnproven : reckoned.source;
  // For metadata, a device's count may be of anything.
  const bool proven =
      source == Source::kServer || (source == Source::kDevice && assertion.bytes > 0);
  if (assertion.by_request && !proven) {
    add_finding(measurement, assertion.writes ? Cause("writes-unproven") : Cause("reads-unproven"),
                {}, {}, assertion.remedy);
    return Source::kUnproven;
  }
  return source;
}

Source judge_assertion(pb::Measurement& measurement, const GroupRecord& record,
                       const Assertion& assertion, const FileWork& work,
                       const TargetSurvey& targets, bool has_client_cache) {
  const auto in_memory = hosts_whose_target(
      record, targets, [](const pb::TargetFacts& facts) { return facts.in_memory(); });
  if (!in_memory.empty()) {
    add_finding(measurement, assertion.writes ? Cause("written-in-memory") : Cause("in-memory"), {},
                in_memory);
    return Source::kMemory;
  }
  // With no cache on this side, every operation is a call that the server answered.
  const Source source =
      assertion.bytes == 0 && !has_client_cache
          ? Source::kServer
          : judge_at_clients(measurement, assertion, work, record.neighbours.share_counters);
  if (assertion.bytes == 0 || has_finding(measurement, assertion.finding()) ||
      !targets.is_on_a_server()) {
    return source;
  }
  if (assertion.writes && work.unflushed) {
    add_finding(measurement, "uncommitted", {}, {}, "flush");
    return source;
  }
  const bool reached_disks = assertion.writes
                                 ? judge_server_writes(measurement, work)
                                 : judge_server_reads(measurement, record, work, targets);
  return reached_disks ? Source::kServerDisk : source;
}

}  // namespace

bool counts_the_targets_disks(const pb::Measurement& measurement) {
  const auto disks = measurement.method().find("observed_disks");
  return disks != measurement.method().end() && disks->second == "the target's";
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
  // The counters of a phase that lost a host are short.
  if (measurement.ops() == 0 || !record.lost_hosts.empty()) assertions.clear();
  for (const Assertion& assertion : assertions) {
    const Source source =
        judge_assertion(measurement, record, assertion, work, targets, has_client_cache);
    weakest = std::min(weakest.value_or(source), source);
  }
  measurement.set_source(name_of(weakest.value_or(Source::kUnproven)));
  if (weakest > Source::kMemory) find_contended(measurement, work, record.neighbours);
  drop_neighbour_counters(measurement);
}

}  // namespace lockstep
