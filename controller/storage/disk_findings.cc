#include "controller/storage/disk_findings.h"

#include <fmt/format.h>

#include "controller/analysis/findings.h"

namespace lockstep {
namespace {

constexpr double kLeastProvenShare = 0.9;

// What tells reads from writes in the proof.
struct Direction {
  std::string finding;
  // The counters that prove it, in a Measurement's evidence.
  std::vector<std::string> counters;
  std::string share_name;
  std::string verb;
};

std::optional<double> proven_bytes(const google::protobuf::Map<std::string, double>& evidence,
                                   const Direction& direction) {
  std::optional<double> proven;
  for (const std::string& name : direction.counters) {
    if (evidence.count(name) > 0) proven = proven.value_or(0) + evidence.at(name);
  }
  return proven;
}

std::vector<std::string> hosts_in_memory(const GroupRecord& record, const TargetSurvey& targets) {
  std::vector<std::string> names;
  for (const HostRecord& host : record.hosts) {
    const auto facts = targets.facts.find(host.host);
    if (facts != targets.facts.end() && facts->second.in_memory()) names.push_back(host.name);
  }
  return names;
}

// One host that reads from its cache can hide in a large fleet's total.
std::vector<std::string> hosts_short_of_proof(const pb::Measurement& measurement,
                                              const Direction& direction) {
  std::vector<std::string> names;
  for (const pb::HostFigure& host : measurement.hosts()) {
    double counted_bytes = 0;
    for (const pb::WorkerFigure& worker : host.workers()) counted_bytes += worker.bytes();
    const auto proven = proven_bytes(host.evidence(), direction);
    if (proven && *proven < kLeastProvenShare * counted_bytes) names.push_back(host.name());
  }
  return names;
}

// `by_request` is set where the settings alone keep the storage out of it.
void demand_proof(pb::Measurement& measurement, const Direction& direction, bool by_request,
                  const std::string& remedy) {
  const auto proven = proven_bytes(measurement.evidence(), direction);
  if (!proven) {
    if (by_request) {
      add_finding(measurement, direction.finding, "the figure may be memory's; " + remedy);
    }
    measurement.add_notes("this file system has no counter to prove what the storage " +
                          direction.verb);
    return;
  }
  const double share = *proven / measurement.bytes();
  (*measurement.mutable_evidence())[direction.share_name] = share;
  const std::vector<std::string> hosts = hosts_short_of_proof(measurement, direction);
  if (share >= kLeastProvenShare && hosts.empty()) return;
  add_finding(measurement, direction.finding,
              fmt::format("the storage {} only {} of the {} counted ({}), so the figure is partly "
                          "memory's; {}",
                          direction.verb, format_bytes(*proven), format_bytes(measurement.bytes()),
                          format_share(share), remedy),
              hosts);
}

}  // namespace

bool has_buffered_writes(const pb::FileJob& job) {
  return job.source().access() != pb::FileJob::READ && !job.engine().direct() &&
         engine_abilities(job.engine().name()).moves_data &&
         job.durability().sync_open() == pb::FileJob::NO_SYNC &&
         job.durability().msync() != pb::FileJob::SYNC_MSYNC;
}

void judge_disk(pb::Measurement& measurement, const GroupRecord& record, const pb::FileJob& job,
                const TargetSurvey& targets, const std::optional<std::string>& lane) {
  static const Direction kReads{
      "cached", {"device_read_bytes", "server_read_bytes"}, "from_storage_share", "supplied"};
  static const Direction kWrites{
      "unflushed", {"device_written_bytes", "server_written_bytes"}, "to_storage_share", "took"};
  if (!engine_abilities(job.engine().name()).moves_data) {
    measurement.add_notes("the null engine moves no data, so this is Lockstep's own speed");
    return;
  }
  if (measurement.bytes() == 0) return;
  const std::vector<std::string> in_memory = hosts_in_memory(record, targets);
  const auto judge = [&](const Direction& direction, bool by_request, const std::string& remedy) {
    if (in_memory.empty()) {
      demand_proof(measurement, direction, by_request, remedy);
    } else {
      add_finding(measurement, direction.finding,
                  "the target is a file system in memory; give a directory on the storage to test",
                  in_memory);
    }
  };
  if (job.source().access() != pb::FileJob::WRITE && lane != "write") {
    const bool warm = !job.files().evict() && !job.engine().direct();
    judge(kReads, warm,
          warm ? "cold reads measure the storage" : "try --direct, or a larger --size");
  }
  if (job.source().access() != pb::FileJob::READ && lane != "read") {
    const bool unflushed = has_buffered_writes(job) && !job.durability().flush();
    judge(kWrites, unflushed, unflushed ? "drop --no-flush" : "try --direct or --dsync");
    if (unflushed && measurement.evidence().contains("rpc_commit_calls") &&
        !has_finding(measurement, "unflushed")) {
      add_finding(measurement, "unflushed",
                  "the server was not made to commit what it took; drop --no-flush");
    }
  }
  find_short_run(measurement);
  if (!has_buffered_writes(job)) find_straggler(measurement);
  if (measurement.has_offered()) {
    find_rate_missed(measurement);
  } else if (!has_finding(measurement, "cached") && !has_finding(measurement, "unflushed")) {
    find_cpu_bound(measurement, record);
  }
}

}  // namespace lockstep
