#include "controller/families/meta/meta_bench.h"

#include <fmt/format.h>

#include "common/limits.h"
#include "common/meta_operations.h"
#include "common/random.h"
#include "common/scratch_names.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/levels.h"
#include "controller/analysis/measure.h"
#include "controller/storage/clients.h"
#include "controller/storage/eviction.h"
#include "controller/storage/load.h"
#include "controller/storage/remount.h"
#include "controller/storage/server_cache.h"
#include "proto/target.pb.h"

namespace lockstep {
namespace {

// On a shared target, each host looks at what another machine made, as far as they have as many
// workers as each other.
std::map<size_t, size_t> owners_elsewhere(const Session& session, const MetaSetup& setup) {
  std::map<std::pair<size_t, uint64_t>, std::vector<size_t>> alike;
  for (const size_t host : session.live_hosts(setup.clients.size())) {
    const auto group = setup.targets.mounts.groups.find(host);
    if (group == setup.targets.mounts.groups.end()) continue;
    alike[{group->second, setup.clients[host].threads}].push_back(host);
  }
  std::map<size_t, size_t> owners;
  for (const auto& [kind, hosts] : alike) {
    const std::vector<size_t> makers = writers_elsewhere(session, hosts);
    for (size_t i = 0; i < hosts.size(); ++i) owners[hosts[i]] = hosts[makers[i]];
  }
  return owners;
}

}  // namespace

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
  pace_ = pace_of(setup_.settings, live_workers(session_, setup_.clients), 0, searched_ops_per_s);
}

pb::Measurement MetaBench::run_timed(Operation operation, const LoadTrial& load) {
  if (only_looks(operation)) make_ready_to_look(operation);
  if (setup_.settings.flag("remount")) remount_targets(session_, targets_by_host(setup_.clients));
  set_pace(load.ops_per_s);
  Group phase = make_phase(operation, load.duration);
  phase.purpose = load.purpose;
  phase.is_trial = load.is_trial;
  const GroupRecord record = perform(operation, phase);
  // At the wall, changes may be only in memory.
  pb::Measurement measurement =
      measure(phase, record, {.overall_headline = !only_looks(operation)});
  judge(measurement, operation, record);
  judge_mounts(measurement, record, setup_.targets.mounts);
  owners_.clear();
  return measurement;
}

void MetaBench::make_ready_to_look(Operation operation) {
  pace_.Clear();
  const auto prepare = [&](Operation step, const std::string& purpose) {
    Group phase = make_phase(step, 0ns);
    phase.purpose = purpose;
    phase.stonewall = false;
    perform(step, phase);
  };
  if (files_.counts.empty()) prepare(MetaJob::CREATE, "making files to test");
  const std::string cache = setup_.settings.text("cache");
  evicted_ = false;
  if (cache != "cold") prepare(operation, "warming the cache");
  if (cache == "warm") return;
  owners_ = owners_elsewhere(session_, setup_);
  evict_on_clients(operation);
  std::set<std::string> scratches;
  for (const DiskClient& client : setup_.clients) scratches.insert(scratch_of(client));
  if (cache == "cold") ready_observers(session_, setup_.settings, scratches);
}

void MetaBench::evict_on_clients(Operation operation) {
  std::map<size_t, std::string> scratches;
  bool holds_contents = files_.opened;
  for (const size_t host : session_.live_hosts(setup_.clients.size())) {
    const DiskClient& owner = owner_for(setup_.clients[host]);
    scratches[host] = scratch_of(owner);
    holds_contents |=
        session_.welcome(host).machine_id() == session_.welcome(owner.host).machine_id();
  }
  // Evicting a file opens it, which warms its name and its attributes.
  const bool contents =
      holds_contents && operation == MetaJob::OPEN && setup_.settings.number("size") > 0;
  evicted_ = true;
  evict_scratches(session_, targets_by_host(setup_.clients), scratches,
                  setup_.settings.flag("drop-caches"), !contents);
}

const DiskClient& MetaBench::owner_for(const DiskClient& client) const {
  const auto owner = owners_.find(client.host);
  return owner == owners_.end() ? client : setup_.clients[owner->second];
}

SecondLook MetaBench::look_again_at(const pb::Measurement& figure) {
  constexpr uint64_t kFewestFiles = 64;
  if (!evicted_) return {};
  pace_.Clear();
  LookPlan plan{.reread = make_phase(MetaJob::OPEN, 0ns),
                .evict = [this] { evict_on_clients(MetaJob::OPEN); }};
  for (Assignment& assignment : plan.reread.jobs) {
    auto job = unpack<MetaJob>(assignment.request);
    for (pb::MetaWorker& worker : *job.mutable_workers()) {
      worker.set_entries(std::min(worker.entries(), std::max(kFewestFiles, worker.entries() / 50)));
    }
    assignment.request = pack(job);
  }
  const DiskClient& client = setup_.clients[session_.live_hosts(setup_.clients.size()).at(0)];
  plan.sample.emplace(client.host, probe_with_a_new_file(client.target, scratch_of(client)));
  return look_again(session_, figure, std::move(plan));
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
  const DiskClient& owner = owner_for(client);
  job.set_scratch(scratch_of(owner));
  job.set_populate(stock.counts.empty() && !makes_entries(operation));
  job.set_renamed(stock.renamed);
  job.set_content_bytes(settings.number("size"));
  job.set_seed(random_word());
  job.set_flush(!settings.flag("no-flush"));
  job.set_ops_per_s(pace_.ops_per_s());
  if (pace_.all_workers() > 0) *job.mutable_pace() = pace_;

  const bool unbounded = makes_entries(operation) && duration > 0ns && !settings.given("files");
  const auto held = stock.counts.find(owner.host);
  for (int thread = 0; std::cmp_less(thread, client.threads); ++thread) {
    pb::MetaWorker& worker = *job.add_workers();
    worker.set_id((owner.host * kMaxThreads) + thread);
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
    // An observer has no entries.
    if (host.host >= setup_.clients.size()) continue;
    stock.counts[owner_for(setup_.clients[host.host]).host] =
        unpack<pb::MetaDetail>(host.record.detail());
  }
  if (operation == MetaJob::RENAME) stock.renamed = true;
  if (operation == MetaJob::OPEN) stock.opened = true;
  if (operation == MetaJob::UNLINK || operation == MetaJob::RMDIR) stock = {};
  return record;
}

FileWork MetaBench::work_of(const pb::Measurement& measurement, Operation operation) {
  const Settings& settings = setup_.settings;
  FileWork work;
  if (!only_looks(operation)) {
    work.changes = measurement.ops();
    work.written_bytes = measurement.bytes();
    work.unflushed = settings.flag("no-flush");
    return work;
  }
  (operation == MetaJob::LIST ? work.listed : work.lookups) = measurement.ops();
  work.read_bytes = measurement.bytes();
  work.scattered_reads = work.read_bytes > 0 ? measurement.ops() : 0;
  work.server_warm = settings.text("cache") == "server";
  // Eviction reaches contents, and no inode or name.
  const bool emptied = settings.flag("remount") || settings.flag("drop-caches");
  const bool made_cold = emptied || (evicted_ && work.read_bytes > 0);
  work.warm = settings.text("cache") == "warm" || !made_cold;
  work.cold_remedy = settings.has("duration") ? "drop --duration, which visits each file many times"
                     : emptied                ? "see what else holds the files in memory"
                                              : "add --drop-caches (as root) or --remount";
  work.second_look = [this, &measurement] { return look_again_at(measurement); };
  return work;
}

void MetaBench::judge(pb::Measurement& measurement, Operation operation,
                      const GroupRecord& record) {
  const Settings& settings = setup_.settings;
  double workers = 0;
  double entries = 0;
  for (const HostRecord& host : record.hosts) {
    if (session_.hosts()[host.host].observes) continue;
    const auto detail = unpack<pb::MetaDetail>(host.record.detail());
    workers += detail.entries_size();
    for (const uint64_t count : detail.entries()) entries += static_cast<double>(count);
  }
  (*measurement.mutable_evidence())["entries"] = entries;
  if (settings.number("size") > 0 && !acts_on_directories(operation)) {
    measurement.set_working_set(entries * static_cast<double>(settings.number("size")));
  }
  if (only_looks(operation)) find_straggler(measurement);
  if (pace_.ops_per_s() > 0) {
    measurement.set_offered(pace_.ops_per_s() * workers);
    find_rate_missed(measurement);
  }
  judge_source(measurement, record, work_of(measurement, operation), setup_.targets);
  // Changes are counted as they reach memory, whose rate says little of the storage's.
  if (measurement.source() != "memory" &&
      (only_looks(operation) || measurement.source() == "server")) {
    find_unsteady(measurement);
  }
}

}  // namespace lockstep
