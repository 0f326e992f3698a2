#include "controller/families/replay/replay_set.h"

#include <fmt/format.h>
#include <filesystem>

#include "common/random.h"
#include "common/scratch_names.h"
#include "controller/families/replay/replay_figures.h"

namespace lockstep {
namespace {

// Which hosts have which scripts.
struct SentScripts {
  std::set<std::pair<uint64_t, std::string>> sent;
};

}  // namespace

ReplaySet::ReplaySet(Setup own, std::shared_ptr<const Script> script)
    : FileSet("replay", std::move(own)), script_(std::move(script)) {}

Params ReplaySet::params() const {
  return FileSet::params().set("trace",
                               std::filesystem::path(settings().text("trace")).filename().string());
}

SetFacts ReplaySet::facts() const {
  SetFacts facts = FileSet::facts();
  facts.space_bytes = script_->footprint.bytes * static_cast<double>(facts.workers);
  return facts;
}

void ReplaySet::adapt() {
  survey().require_directory();
  scratch_.emplace(session(), setup(), false);
}

void ReplaySet::check() {
  require_room_per_worker({script_->footprint.bytes, script_->footprint.inodes + 1}, "--threads");
}

void ReplaySet::send_script() const {
  std::vector<size_t> hosts = live_hosts();
  std::erase_if(hosts, [&](size_t host) {
    return !session()
                .state_of_run<SentScripts>()
                .sent.emplace(script_->id, session().hosts()[host].name)
                .second;
  });
  if (hosts.empty()) return;
  script_->for_each_part(
      [&](const pb::ScriptPart& part) { session().ask("sending the trace", hosts, part); });
}

void ReplaySet::prepare(const Trial& trial) {
  send_script();
  if (std::exchange(is_used_, true)) scratch_->renew();
  scratch_->make();
  run_untimed(pb::ReplayJob::BUILD,
              trial.preparation(trial.test(), "making the files that the job expects"));
}

void ReplaySet::warm(const Trial& trial) {
  run_untimed(pb::ReplayJob::WARM, trial.preparation(trial.test(), "warming the cache"));
}

void ReplaySet::run_untimed(pb::ReplayJob::Stage stage, const Trial& trial) {
  Group group = group_for(trial);
  run_stage(stage, group);
}

GroupRecord ReplaySet::perform(const Trial& /*trial*/, Group& group) {
  if (settings().text("cache") != "warm" &&
      (!settings().flag("remount") || settings().flag("drop-caches"))) {
    std::map<size_t, std::string> scratches;
    for (const size_t host : live_hosts()) scratches[host] = scratch_->of(host);
    evict_on_clients(session(), survey(), scratches, settings().flag("drop-caches"), false);
  }
  return run_stage(pb::ReplayJob::REPLAY, group);
}

GroupRecord ReplaySet::run_stage(pb::ReplayJob::Stage stage, Group& group) {
  std::map<size_t, pb::ReplayJob> jobs;
  for (const size_t host : live_hosts()) {
    pb::ReplayJob& job = jobs[host];
    job.set_stage(stage);
    job.set_target(setup().clients[host].target);
    job.set_scratch(scratch_->of(host));
    job.set_workers(setup().clients[host].threads);
    job.set_script(script_->id);
    *job.mutable_outline() = script_->outline;
    job.set_seed(random_word());
  }
  group.jobs = assignments_of(jobs);
  group.unit = Unit::kOpsPerSecond;
  group.stonewall = false;
  note_use_of_cache(*this);
  return session().run(group);
}

// Only what the job reads for the first time, and what it flushes, need reach the storage.
FileWork ReplaySet::work(const Trial& /*trial*/, const GroupRecord& /*record*/) const {
  const auto copies = static_cast<double>(setup().workers());
  FileWork work{.read_bytes = script_->footprint.cold_bytes * copies,
                .written_bytes = script_->footprint.flushed_bytes * copies,
                .warm = settings().text("cache") == "warm",
                .cold_remedy = "other-holders",
                .working_set = script_->footprint.bytes * copies,
                .needs_whole_phase = true,
                .follows_storage = false,
                .is_brief_by_design = true,
                .sets_own_pace = true};
  work.moves_data =
      work.read_bytes + work.written_bytes > 0 || survey().all_of(&pb::TargetFacts::in_memory);
  // Memory is known to hold the files, whatever the job does with them.
  if (work.read_bytes + work.written_bytes == 0) work.changes = 1;
  return work;
}

TrialData ReplaySet::data_of(const Trial& /*trial*/) const {
  constexpr uint64_t kCopiesToDrawFrom = 8;
  const Footprint& footprint = script_->footprint;
  TrialData data{.reads = footprint.cold_bytes > 0 && (settings().text("cache") != "warm" ||
                                                       !setup().target_kind().has_client_cache)};
  for (const size_t host : live_hosts()) {
    const Client& client = setup().clients[host];
    TrialData::Part& part = data.hosts[host];
    part.query.mutable_tree()->set_target(client.target);
    part.query.mutable_tree()->set_scratch(scratch_->of(host));
    part.bytes = footprint.old_bytes * static_cast<double>(client.threads);
    for (uint64_t copy = 0; copy < client.threads;
         copy += 1 + (client.threads / kCopiesToDrawFrom)) {
      for (const auto& [path, bytes] : footprint.old_files) {
        part.query.add_paths(
            fmt::format("{}directories.{}/{}", kOwnPrefix, copy, script_->name_of(path)));
        part.query.add_sizes(bytes);
      }
    }
  }
  return data;
}

Figures ReplaySet::figures(const Trial& /*trial*/, Judge& judge) {
  if (!setup().target_kind().has_client_cache)
    session().note(
        "Lockstep's own NFS client has no cache and takes no locks. To predict a program that runs "
        "on a mount, replay it on a mount.");
  return replay_figures(*script_, judge);
}

void ReplaySet::release() {
  if (scratch_) scratch_->release();
}

}  // namespace lockstep
