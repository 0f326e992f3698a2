#include "controller/families/files/files_bench.h"

#include <fmt/format.h>

#include <cmath>

#include "common/limits.h"
#include "common/random.h"
#include "controller/model/shapes.h"
#include "controller/storage/clients.h"
#include "controller/storage/eviction.h"
#include "controller/storage/load.h"
#include "controller/storage/remount.h"
#include "controller/storage/server_cache.h"
#include "controller/storage/wear_out.h"

namespace lockstep {
namespace {

using pb::TreeJob;

// For a mix, which has no end of its own.
constexpr Nanos kUsualMixTime = 10s;

bool leaves_the_tree(TreeJob::Operation test) {
  return test != TreeJob::WRITE && test != TreeJob::DELETE && test != TreeJob::MIX;
}

void pack_tree_jobs(TreePhase& phase) {
  phase.group.jobs.clear();
  for (const auto& [host, job] : phase.jobs) phase.group.jobs.push_back({host, pack(job)});
}

}  // namespace

FilesBench::FilesBench(Session& session, FilesSetup setup)
    : session_(session), setup_(std::move(setup)), stockroom_(session, setup_) {}

std::vector<pb::Measurement> FilesBench::run(Operation test, bool read_next) {
  const Settings& settings = setup_.settings;
  if (test == TreeJob::TRAIN) return {train()};
  if (settings.duration("warmup") > 0ns) {
    run_load(test, {.duration = settings.duration("warmup"), .purpose = "warming up"});
  }
  std::vector<pb::Measurement> figures;
  if (settings.has("latency-limit")) {
    pb::Measurement found = find_within_limit(session_, settings, [&](const LoadTrial& load) {
      figures = run_load(test, load);
      return figures[0];
    });
    figures[0] = std::move(found);
  } else {
    Nanos duration = test == TreeJob::FIND ? 0ns : settings.duration("duration");
    if (test == TreeJob::MIX && duration == 0ns) duration = kUsualMixTime;
    if (test == TreeJob::WRITE && settings.has("wear-out"))
      duration = settings.duration("wear-out");
    figures = run_load(test, {.duration = duration});
  }
  const bool wrote = test == TreeJob::WRITE || test == TreeJob::MIX;
  const bool all_read_next = read_next && !settings.has("duration") && !settings.has("skew") &&
                             !settings.has("latency-limit");
  if (wrote && settings.flag("verify") && !all_read_next) {
    run_untimed(TreeJob::READ, "reading the files back");
  }
  return figures;
}

std::vector<pb::Measurement> FilesBench::run_load(Operation test, const LoadTrial& load) {
  make_ready_for(test, load.duration > 0ns);
  TreePhase phase = plan_phase(test, load);
  set_pace(phase, load.ops_per_s);
  const bool wears_out = test == TreeJob::WRITE && setup_.settings.has("wear-out");
  if (wears_out) phase.group.stonewall = false;
  perform(phase);
  if (wears_out && load.purpose.empty()) catch_up(phase);
  return figures_of(std::move(phase));
}

std::vector<pb::Measurement> FilesBench::figures_of(TreePhase phase) {
  if (phase.group.purpose.empty()) {
    phase.second_look = [this](const pb::Measurement& figure) { return look_again_at(figure); };
  }
  const Operation test = phase.jobs.begin()->second.operation();
  std::vector<pb::Measurement> figures = tree_figures(std::move(phase), setup_);
  const std::map<size_t, size_t> owners = owners_for(test);
  const size_t elsewhere = std::ranges::count_if(owners, [&](const auto& pair) {
    return session_.welcome(pair.first).machine_id() != session_.welcome(pair.second).machine_id();
  });
  if (elsewhere > 0) {
    (*figures[0].mutable_method())["readers"] = fmt::format(
        "{}on another machine than the writer", elsewhere == owners.size() ? "" : "partly ");
  }
  return figures;
}

void FilesBench::catch_up(TreePhase& phase) {
  const uint64_t most = most_operations(phase.record);
  if (most >= setup_.most_files) {
    session_.note(
        fmt::format("files.write reached its limit of {} a worker before the wear-out time.",
                    counted(most, "file")));
  }
  const bool level = std::ranges::all_of(stockroom_.stocks(), [&](const auto& host) {
    return files_in(host.second) == most * host.second.shares_size();
  });
  if (level) return;
  stockroom_.remove_labels();
  stockroom_.raise_to(most);
  TreePhase rest = plan_phase(TreeJob::WRITE, {});
  for (auto& [host, job] : rest.jobs) job.set_replace(false);
  perform(rest);
  phase.record = join_phases(std::move(phase.record), rest.record);
}

void FilesBench::make_ready_for(Operation test, bool timed_write) {
  const Settings& settings = setup_.settings;
  if (test == TreeJob::WRITE) {
    return stockroom_.begin_anew(timed_write && setup_.writes_for_a_time() ? setup_.most_files
                                                                           : setup_.files);
  }
  if (stockroom_.is_empty() && !setup_.existing()) {
    stockroom_.begin_anew(setup_.files);
    run_untimed(TreeJob::WRITE, "writing files to test");
  }
  if (settings.text("cache") == "cold") {
    if (test != TreeJob::DELETE) evict_on_the_server();
  } else if (test != TreeJob::DELETE) {
    const bool only_looks = test == TreeJob::STAT || test == TreeJob::FIND;
    run_untimed(only_looks ? test : TreeJob::READ, "warming the cache");
  }
  if (settings.flag("remount")) remount_targets(session_, targets_by_host(setup_.clients));
}

void FilesBench::evict_on_the_server() {
  ready_observers(session_, setup_.settings, stockroom_.scratches());
  if (!setup_.existing() || !setup_.settings.has("observe-dir")) return;
  pb::ScanTree query;
  query.set_target(setup_.settings.text("observe-dir"));
  query.set_parts(1);
  query.set_evict(true);
  session_.ask("evicting on the server", observers_of(session_), query);
}

// One pass, as fast as can be.
void FilesBench::run_untimed(Operation test, const std::string& purpose) {
  TreePhase phase = plan_phase(test, {.purpose = purpose});
  for (auto& [host, job] : phase.jobs) {
    job.clear_skew();
    job.set_in_order(true);
    job.set_flush_each(false);
    job.set_drop_caches(false);
    job.set_evict_after(false);
    // What is checked, or is to warm the server, must not come from this host's cache.
    job.set_evict_first(job.verify() || setup_.settings.text("cache") == "server");
  }
  perform(phase);
}

TreeJob FilesBench::common_job(Operation test, Nanos duration) const {
  const Settings& settings = setup_.settings;
  const bool cold = settings.text("cache") != "warm" && !settings.flag("direct");
  const bool looks = test != TreeJob::WRITE && test != TreeJob::DELETE;
  TreeJob job;
  job.set_operation(test);
  job.set_block(settings.number("block"));
  job.set_direct(settings.flag("direct") && test != TreeJob::FIND);
  job.set_verify(settings.flag("verify"));
  job.set_replace(settings.has("keep"));
  job.set_drop_caches(looks && settings.flag("drop-caches"));
  // Opening each file to evict it would bring back the inodes that those two drop.
  job.set_evict_first(cold && looks && !job.drop_caches() && !settings.flag("remount"));
  job.set_evict_after(cold && looks && (duration > 0ns || settings.has("skew")));
  job.set_flush(!settings.flag("no-flush"));
  // A page can be evicted only once it is written, and a limit must not bound memory's latency.
  const bool needs_flushes = test == TreeJob::MIX ? cold : settings.has("latency-limit");
  job.set_flush_each(settings.flag("fsync") || (needs_flushes && job.flush()));
  job.set_write_behind(test == TreeJob::WRITE && job.flush() && !job.direct() &&
                       std::ranges::all_of(setup_.targets.facts, [](const auto& host) {
                         return host.second.pages_go_to_device();
                       }));
  job.set_in_order(settings.text("order") == "listed");
  if (settings.has("skew")) *job.mutable_skew() = parse_skew(settings.text("skew"));
  if (test == TreeJob::MIX) {
    for (const double weight : parse_operation_mix(settings.text("mix"))) job.add_weights(weight);
  }
  return job;
}

// On a shared target, each host looks at what another machine made.
std::map<size_t, size_t> FilesBench::owners_for(Operation test) const {
  std::map<size_t, size_t> owners;
  std::map<size_t, std::vector<size_t>> sharers;
  for (const size_t host : session_.live_hosts(setup_.clients.size())) {
    if (!stockroom_.stocks().contains(host) && !setup_.parts.contains(host)) continue;
    owners[host] = host;
    const auto group = setup_.targets.mounts.groups.find(host);
    if (group != setup_.targets.mounts.groups.end()) sharers[group->second].push_back(host);
  }
  if (!leaves_the_tree(test) || setup_.existing() || setup_.settings.text("cache") == "warm") {
    return owners;
  }
  for (const auto& [group, hosts] : sharers) {
    const std::vector<size_t> makers = writers_elsewhere(session_, hosts);
    for (size_t i = 0; i < hosts.size(); ++i) owners[hosts[i]] = hosts[makers[i]];
  }
  return owners;
}

TreePhase FilesBench::plan_phase(Operation test, const LoadTrial& load) const {
  TreePhase phase{
      .group = {.test = "files." + files_test_names()[test],
                .params = setup_.params,
                .unit = setup_.unit_of(test),
                .duration = load.duration,
                .stonewall = load.duration > 0ns && !setup_.settings.flag("no-stonewall"),
                .purpose = load.purpose,
                .is_trial = load.is_trial}};
  const TreeJob common = common_job(test, load.duration);
  for (const auto& [host, owner] : owners_for(test)) {
    const uint64_t files =
        setup_.existing() ? setup_.parts.at(host).files : files_in(stockroom_.stocks().at(owner));
    if (files == 0) continue;
    TreeJob& job = phase.jobs[host] = common;
    job.set_target(setup_.clients[host].target);
    job.set_workers(std::min(setup_.clients[host].threads, files));
    job.set_seed(random_word());
    if (setup_.existing()) {
      *job.mutable_existing() = setup_.parts.at(host).query;
      continue;
    }
    job.set_scratch(stockroom_.scratch_of(owner));
    *job.mutable_stock() = stockroom_.stocks().at(owner);
    job.set_listed_elsewhere(job.stock().per_directory() == 0 && phase.jobs.size() > 1);
  }
  if (phase.jobs.empty()) {
    throw failure(fmt::format("there is no whole file for {}; raise --duration, or lower --size",
                              phase.group.test));
  }
  return phase;
}

void FilesBench::set_pace(TreePhase& phase, double searched_ops_per_s) const {
  const Settings& settings = setup_.settings;
  uint64_t workers = 0;
  for (const auto& [host, job] : phase.jobs) workers += job.workers();
  const double mean_bytes = std::max(std::round(setup_.mean_bytes), 1.0);
  pb::Pace pace = pace_of(settings, workers, mean_bytes, searched_ops_per_s);
  if (pace.ops_per_s() == 0) return;
  phase.offered_ops_per_s = pace.ops_per_s() * static_cast<double>(workers);
  // The mean size of a user's files is only an estimate.
  const bool by_bytes =
      setup_.existing() &&
      settings.rate("rate").bytes_per_s + settings.rate("total-rate").bytes_per_s > 0;
  if (by_bytes) phase.offered_bytes_per_s = phase.offered_ops_per_s * mean_bytes;
  for (auto& [host, job] : phase.jobs) {
    *job.mutable_pace() = pace;
    if (by_bytes) job.set_paced_bytes(static_cast<uint64_t>(mean_bytes));
    pace.set_first_worker(pace.first_worker() + job.workers());
  }
}

void FilesBench::perform(TreePhase& phase) {
  const Operation test = phase.jobs.begin()->second.operation();
  if (test == TreeJob::DELETE || test == TreeJob::MIX) stockroom_.remove_labels();
  if (test == TreeJob::MIX) {
    stockroom_.note_rewritten();
    for (auto& [host, job] : phase.jobs) job.mutable_stock()->set_rewritten(true);
  }
  pack_tree_jobs(phase);
  phase.record = session_.run(phase.group);
  if (test == TreeJob::DELETE) stockroom_.forget();
  if (test == TreeJob::WRITE) stockroom_.note_written(phase.record);
  if (test == TreeJob::WRITE || test == TreeJob::MIX) stockroom_.write_labels();
}

SecondLook FilesBench::look_again_at(const pb::Measurement& figure) {
  constexpr double kFewestFiles = 64;
  constexpr double kMostBytes = 256.0 * kMiB;
  TreePhase phase = plan_phase(TreeJob::READ, {});
  // Accelerators' readers often rest, so as many read again as were at work on average.
  const double at_work = figure.ops_per_s() * figure.latency_ns().mean() / 1e9 /
                         static_cast<double>(phase.jobs.size());
  for (auto& [host, job] : phase.jobs) {
    if (figure.test() == "files.train") {
      job.set_workers(std::clamp<uint64_t>(std::llround(at_work), 1,
                                           std::min(kMaxThreads, files_of(job, setup_, host))));
    }
    const double files =
        std::min(std::max(kFewestFiles, static_cast<double>(files_of(job, setup_, host)) / 50),
                 kMostBytes / std::max(setup_.mean_bytes, 1.0));
    job.set_most_files(std::max<uint64_t>(static_cast<uint64_t>(files), 2UL * job.workers()));
    job.clear_skew();
    job.set_drop_caches(false);
    job.set_evict_first(true);
    job.set_evict_after(false);
  }
  pack_tree_jobs(phase);
  // The job evicts its own files.
  LookPlan plan{.reread = phase.group, .evict = [] {}};
  if (!setup_.existing()) {
    const size_t host = phase.jobs.begin()->first;
    plan.sample.emplace(
        host, probe_with_a_new_file(setup_.clients[host].target, stockroom_.scratch_of(host)));
  }
  return look_again(session_, figure, std::move(plan));
}

}  // namespace lockstep
