#include "controller/families/meta/meta_bench.h"

#include <fmt/format.h>

#include "common/limits.h"
#include "common/meta_operations.h"
#include "common/random.h"
#include "common/scratch_names.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/measure.h"
#include "controller/storage/load.h"
#include "proto/target.pb.h"

namespace lockstep {

using pb::MetaJob;

const std::vector<std::string>& meta_test_names() {
  static const std::vector<std::string> kNames = {"mkdir", "create", "stat",   "open",
                                                  "list",  "rename", "unlink", "rmdir"};
  return kNames;
}

MetaBench::MetaBench(Session& session, const MetaSetup& setup)
    : session_(session), setup_(setup), shared_(setup.settings.text("directory") == "shared") {
  start_afresh();
}

void MetaBench::start_afresh() {
  if (!token_.empty()) release();
  // A name that was never used can be in no client's cache of missing names.
  token_ = random_hex(12);
  files_ = directories_ = {};
  ask_owners<pb::MakeScratch>("making directories");
}

void MetaBench::release() { ask_owners<pb::RemoveScratch>("removing files"); }

template <typename Query>
void MetaBench::ask_owners(const std::string& purpose) {
  std::vector<Assignment> queries;
  for (const size_t host : session_.live_hosts(setup_.clients.size())) {
    Query query;
    query.set_target(setup_.clients[host].target);
    query.set_name(scratch_of(setup_.clients[host]));
    queries.push_back({host, pack(query)});
    if (shared_) break;
  }
  session_.ask(purpose, queries);
}

std::string MetaBench::scratch_of(const DiskClient& client) const {
  return fmt::format("{}{}-{}", kScratchPrefix, token_, shared_ ? 1 : client.host + 1);
}

MetaBench::Stock& MetaBench::stock_for(Operation operation) {
  return acts_on_directories(operation) ? directories_ : files_;
}

pb::Measurement MetaBench::run(const std::string& test) {
  const Settings& settings = setup_.settings;
  const auto operation = static_cast<Operation>(std::ranges::find(meta_test_names(), test) -
                                                meta_test_names().begin());
  if (settings.duration("warmup") > 0ns) {
    set_pace(0);
    Group warmup = make_phase(operation, settings.duration("warmup"));
    warmup.purpose = "warm-up";
    perform(operation, warmup);
  }
  const auto run_at = [&](const LoadTrial& load) { return run_timed(operation, load); };
  if (settings.has("latency-limit")) return find_within_limit(session_, settings, run_at);
  return run_at({.duration = settings.duration("duration")});
}

void MetaBench::set_pace(double searched_ops_per_s) {
  uint64_t workers = 0;
  for (const size_t host : session_.live_hosts(setup_.clients.size())) {
    workers += setup_.clients[host].threads;
  }
  pace_ = pace_of(setup_.settings, workers, 0, searched_ops_per_s);
}

pb::Measurement MetaBench::run_timed(Operation operation, const LoadTrial& load) {
  set_pace(load.ops_per_s);
  Group phase = make_phase(operation, load.duration);
  phase.purpose = load.purpose;
  const GroupRecord record = perform(operation, phase);
  // At the wall, changes may be only in memory.
  pb::Measurement measurement =
      measure(phase, record, {.overall_headline = !only_looks(operation)});
  judge(measurement, operation, record);
  judge_mounts(measurement, record, setup_.mounts);
  return measurement;
}

Group MetaBench::make_phase(Operation operation, Nanos duration) {
  const Stock& stock = stock_for(operation);
  if ((makes_entries(operation) && !stock.counts.empty()) ||
      (operation == MetaJob::RENAME && stock.renamed)) {
    start_afresh();
  }
  Group phase{.test = "meta." + meta_test_names()[operation],
              .params = setup_.params,
              .unit = Unit::kOpsPerSecond,
              .duration = duration,
              .stonewall = !setup_.settings.flag("no-stonewall")};
  for (const DiskClient& client : setup_.clients) {
    phase.jobs.push_back({client.host, pack(make_job(operation, duration, client))});
    pace_.set_first_worker(pace_.first_worker() + client.threads);
  }
  return phase;
}

MetaJob MetaBench::make_job(Operation operation, Nanos duration, const DiskClient& client) {
  const Settings& settings = setup_.settings;
  const Stock& stock = stock_for(operation);
  MetaJob job;
  job.set_operation(operation);
  job.set_target(client.target);
  job.set_scratch(scratch_of(client));
  job.set_populate(stock.counts.empty() && !makes_entries(operation));
  job.set_renamed(stock.renamed);
  job.set_content_bytes(settings.number("size"));
  job.set_seed(random_word());
  job.set_flush(!settings.flag("no-flush"));
  job.set_ops_per_s(pace_.ops_per_s());
  if (pace_.all_workers() > 0) *job.mutable_pace() = pace_;

  const bool unbounded = makes_entries(operation) && duration > 0ns && !settings.given("files");
  const auto held = stock.counts.find(client.host);
  for (int thread = 0; std::cmp_less(thread, client.threads); ++thread) {
    pb::MetaWorker& worker = *job.add_workers();
    worker.set_id((client.host * kMaxThreads) + thread);
    // Subdirectories lie apart from the files, so that a listing meets only files.
    worker.set_directory(fmt::format("{}{}.{}", kOwnPrefix,
                                     acts_on_directories(operation) ? "directories" : "files",
                                     shared_ ? 0 : thread));
    worker.set_entries(unbounded ? kMaxMetaEntries : settings.number("files"));
    if (held != stock.counts.end() && thread < held->second.entries_size()) {
      worker.set_entries(held->second.entries(thread));
    }
  }
  return job;
}

GroupRecord MetaBench::perform(Operation operation, const Group& phase) {
  GroupRecord record = session_.run(phase);
  Stock& stock = stock_for(operation);
  for (const HostRecord& host : record.hosts) {
    stock.counts[host.host] = unpack<pb::MetaDetail>(host.record.detail());
  }
  if (operation == MetaJob::RENAME) stock.renamed = true;
  if (operation == MetaJob::UNLINK || operation == MetaJob::RMDIR) stock = {};
  return record;
}

void MetaBench::judge(pb::Measurement& measurement, Operation operation,
                      const GroupRecord& record) const {
  const Settings& settings = setup_.settings;
  double workers = 0;
  double entries = 0;
  for (const HostRecord& host : record.hosts) {
    const auto detail = unpack<pb::MetaDetail>(host.record.detail());
    workers += detail.entries_size();
    for (const uint64_t count : detail.entries()) entries += static_cast<double>(count);
  }
  (*measurement.mutable_evidence())["entries"] = entries;
  if (settings.number("size") > 0 && !acts_on_directories(operation)) {
    measurement.set_working_set(entries * static_cast<double>(settings.number("size")));
  }
  if (only_looks(operation)) {
    measurement.add_notes("the files were just made, so caches answer wherever they can");
    find_straggler(measurement);
  } else if (settings.flag("no-flush")) {
    measurement.add_notes("with --no-flush, the changes may be only in memory");
  }
  if (pace_.ops_per_s() > 0) {
    measurement.set_offered(pace_.ops_per_s() * workers);
    find_rate_missed(measurement);
  }
}

}  // namespace lockstep
