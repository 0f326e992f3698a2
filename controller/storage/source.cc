#include "controller/storage/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "controller/analysis/company_marks.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/sources.h"
#include "controller/storage/counters.h"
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
struct Claim {
  bool writes = false;
  // 0 for metadata.
  double bytes = 0;
  // From the strongest down. A host is judged by the first whose counter it keeps.
  std::vector<Demand> demands;
  // The settings alone keep the storage out of it.
  bool by_request = false;
  std::string remedy;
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

Claim claim_of_reads(const FileWork& work, bool has_client_cache, double page) {
  Claim claim{.bytes = work.read_bytes,
              .by_request = work.warm,
              .remedy = work.warm && work.read_bytes > 0 ? "cold reads measure the storage"
                                                         : work.cold_remedy};
  if (work.read_bytes == 0) {
    const double stored = (work.lookups * kInodeBytes) + (work.listed * kEntryBytes);
    claim.demands = {{"device_read_bytes", stored, Source::kDevice},
                     work.listed > 0 ? Demand{"server_listing_bytes", stored, Source::kServer}
                                     : Demand{"rpc_calls", work.lookups, Source::kServer},
                     {"machine_read_bytes", stored}};
    return claim;
  }
  claim.page = page;
  const double pages = has_client_cache && !work.direct ? work.scattered_reads * page : 0;
  const double needed = std::max(work.read_bytes, pages);
  if (pages > work.read_bytes && !work.warm) {
    claim.remedy = "reads that share a page need only one fetch: " + claim.remedy;
  }
  claim.demands = {{"device_read_bytes", needed * work.unique_share, Source::kDevice},
                   {"server_read_bytes", needed, Source::kServer},
                   {"machine_read_bytes", needed * work.unique_share}};
  return claim;
}

Claim claim_of_writes(const FileWork& work) {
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
          .remedy = work.unflushed ? "drop --no-flush"
                    : work.changes > 0 || work.direct
                        ? "see whether the file system is mounted to skip flushes"
                        : "try --direct or --dsync, or see whether the mount skips flushes"};
}

// How a claim stands against the counters of all hosts.
struct Reckoned {
  Source source = Source::kDevice;
  double moved = 0;
  bool all_counted = true;
  bool falls_short = false;
  // One host that reads from its cache can hide in a large fleet's total.
  std::vector<std::string> short_hosts;
};

Reckoned reckon(const pb::Measurement& measurement, const Claim& claim) {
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
    const auto demand = std::ranges::find_if(claim.demands, [&](const Demand& candidate) {
      return host.evidence().contains(candidate.counter);
    });
    if (demand == claim.demands.end()) {
      reckoned.source = Source::kUnproven;
      reckoned.all_counted = false;
      continue;
    }
    const double least =
        demand->least() * (claim.bytes > 0 ? bytes / measurement.bytes() : ops / measurement.ops());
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

std::string shortfall_in_words(const Claim& claim, const Reckoned& reckoned, const FileWork& work) {
  if (claim.bytes == 0) {
    return claim.writes ? "the storage took none of the changes, so the figure is memory's"
                        : "the client's cache answered, so the figure is partly memory's";
  }
  if (!claim.writes && reckoned.moved >= kLeastProvenShare * claim.bytes &&
      work.scattered_reads * claim.page > claim.bytes) {
    return fmt::format(
        "the storage supplied pages for only {} of the reads, so the figure is "
        "partly memory's",
        format_share(reckoned.moved / claim.page / work.scattered_reads));
  }
  const char* subject = reckoned.source == Source::kUnproven
                            ? "all of the machine's disks and ports together moved"
                        : claim.writes ? "the storage took"
                                       : "the storage supplied";
  return fmt::format("{} only {} of the {} counted ({}), so the figure is partly memory's", subject,
                     format_bytes(reckoned.moved), format_bytes(claim.bytes),
                     format_share(reckoned.moved / claim.bytes));
}

// What the clients' own counters show.
Source judge_at_clients(pb::Measurement& measurement, const Claim& claim, const FileWork& work) {
  const Reckoned reckoned = reckon(measurement, claim);
  if (claim.bytes > 0 && reckoned.source > Source::kUnproven) {
    (*measurement.mutable_evidence())[claim.writes ? "to_storage_share" : "from_storage_share"] =
        reckoned.moved / claim.bytes;
  }
  if (reckoned.falls_short) {
    add_finding(measurement, claim.finding(),
                shortfall_in_words(claim, reckoned, work) + "; " + claim.remedy,
                reckoned.short_hosts);
    return Source::kMemory;
  }
  // What other tests of the phase left of a counter may be their readahead and journals.
  const bool borrowed =
      counter_of(measurement, kCompanyShares) && (claim.bytes == 0 || claim.by_request);
  const Source source = borrowed ? Source::kUnproven : reckoned.source;
  // For metadata, a device's count may be of anything.
  const bool proven = source == Source::kServer || (source == Source::kDevice && claim.bytes > 0);
  if (claim.by_request && !proven) {
    add_finding(measurement, claim.finding(), "the figure may be memory's; " + claim.remedy);
    return Source::kUnproven;
  }
  return source;
}

Source judge_claim(pb::Measurement& measurement, const GroupRecord& record, const Claim& claim,
                   const FileWork& work, const TargetSurvey& targets, bool has_client_cache) {
  const auto in_memory = hosts_whose_target(
      record, targets, [](const pb::TargetFacts& facts) { return facts.in_memory(); });
  if (!in_memory.empty()) {
    add_finding(measurement, claim.finding(),
                "the target is a file system in memory; give a directory on the storage to test",
                in_memory);
    return Source::kMemory;
  }
  // With no cache on this side, every operation is a call that the server answered.
  const Source source = claim.bytes == 0 && !has_client_cache
                            ? Source::kServer
                            : judge_at_clients(measurement, claim, work);
  if (claim.bytes == 0 || has_finding(measurement, claim.finding()) ||
      !is_on_a_server(record, targets)) {
    return source;
  }
  if (claim.writes && work.unflushed) {
    add_finding(measurement, "unflushed",
                "the server was not made to commit what it took; drop --no-flush");
    return source;
  }
  const bool reached_disks = claim.writes ? judge_server_writes(measurement, work)
                                          : judge_server_reads(measurement, record, work, targets);
  return reached_disks ? Source::kServerDisk : source;
}

}  // namespace

void judge_source(pb::Measurement& measurement, const GroupRecord& record, const FileWork& work,
                  const TargetSurvey& targets) {
  const bool has_client_cache = !hosts_whose_target(record, targets, [](const auto& facts) {
                                   return facts.file_system() != "libnfs";
                                 }).empty();
  std::vector<Claim> claims;
  if (work.counts != FileWork::Counts::kWrites &&
      work.read_bytes + work.lookups + work.listed > 0) {
    claims.push_back(claim_of_reads(work, has_client_cache, page_of_clients(targets)));
  }
  if (work.counts != FileWork::Counts::kReads && work.written_bytes + work.changes > 0) {
    claims.push_back(claim_of_writes(work));
  }
  std::optional<Source> weakest;
  // The counters of a phase that lost a host are short.
  if (measurement.ops() == 0 || !record.lost_hosts.empty()) claims.clear();
  for (const Claim& claim : claims) {
    const Source source = judge_claim(measurement, record, claim, work, targets, has_client_cache);
    weakest = std::min(weakest.value_or(source), source);
  }
  measurement.set_source(name_of(weakest.value_or(Source::kUnproven)));
  if (weakest > Source::kMemory) find_contended(measurement, work);
  drop_neighbour_counters(measurement);
}

}  // namespace lockstep
