#include "controller/families/disk/disk_set.h"
#include <fmt/format.h>
#include <numeric>
#include "common/random.h"
#include "common/scratch_names.h"
#include "controller/storage/wear_out.h"

namespace lockstep {
namespace {

// Through the cache, most cold reads of less than a page would find it fetched by another.
bool is_cold_only_if_direct(const pb::FileJob& job, const TargetSurvey& targets) {
  const pb::FileJob::Source& source = job.source();
  if (source.access() != pb::FileJob::READ || source.pattern() != pb::FileJob::RANDOM ||
      !source.sizes().empty() || !job.files().evict() ||
      engine_abilities(job.engine().name()).always_cached) {
    return false;
  }
  const uint64_t grain = std::gcd(std::gcd(source.block(), source.alignment()),
                                  std::gcd(job.files().size(), job.files().step()));
  return targets.all_of([&](const pb::TargetFacts& facts) {
    return source.block() < facts.page_bytes() && facts.direct_block() > 0 &&
           grain % facts.direct_block() == 0;
  });
}

bool can_write_behind(const pb::FileJob& job, const TargetKind& kind, const TargetSurvey& targets) {
  return job.source().access() == pb::FileJob::WRITE &&
         job.source().pattern() == pb::FileJob::SEQUENTIAL && has_buffered_writes(job) &&
         job.durability().flush() && job.durability().flush_every() == 0 &&
         files_per_worker(job) == 1 && job.files().step() == 0 &&
         !engine_abilities(job.engine().name()).maps &&
         (!kind.is_mounted || targets.all_of([](const pb::TargetFacts& facts) {
           // The NFS client follows each batch with a COMMIT, so the link and the disks work at
           // once.
           return facts.pages_go_to_device() || facts.file_system().starts_with("nfs");
         }));
}

// Has each worker go on from its count in the record to that many blocks.
void continue_to(pb::FileJob& job, const pb::Record& record, uint64_t blocks) {
  const uint64_t block = job.source().block();
  pb::FileJob::Files& files = *job.mutable_files();
  std::vector<uint64_t> done(files.list_size());
  for (const pb::Lane& lane : record.lanes()) {
    for (const pb::Track& track : lane.tracks()) {
      if (!lane.name().empty() || track.log_ops().empty()) continue;
      done.at(track.worker()) = *track.log_ops().rbegin();
    }
  }
  files.set_fresh(false);
  files.set_size(blocks * block);
  job.mutable_source()->clear_most_ops();
  for (int worker = 0; worker < files.list_size(); ++worker) {
    pb::DiskFile& file = *files.mutable_list(worker);
    file.set_offset(file.offset() + (done[worker] * std::max(files.step(), block)));
    files.add_sizes((blocks - done[worker]) * block);
  }
}

}  // namespace

DiskSet::DiskSet(Setup own) : BlockSet("disk", std::move(own)), job_(read_disk_job(setup())) {
  const Settings& point = settings();
  const auto refuse_if = [](bool cannot, const char* why) {
    if (cannot) throw bad_input(why);
  };
  const uint64_t asked = asked_bytes(job_, setup());
  resize(job_, setup(),
         asked > 0                  ? asked
         : point.meets("size=auto") ? round_to_blocks(job_, 16 * kMiB)
                                    : point.number("size"));
  if (setup().target_kind().holds_objects) fit_to_objects();
  refuse_impossible(job_, setup());
  refuse_if(job_.timing().ramp_ns() > 0 && !is_timed(),
            "--ramp would use up the one pass that is to be timed; add --duration");
  refuse_if(point.flag("shared-file") && files_per_worker(job_) > 1,
            "--files-per-worker cannot work with --shared-file, which is one file; drop one");
  refuse_if(job_.extras().think_ns() > 0 &&
                (point.has("rate") || point.has("total-rate") || point.has("latency-limit")),
            "--think and a rate both set the pace; give one");
  refuse_if(point.has("wear-out") &&
                (!disk_test(point.text("tests")).creates ||
                 engine_abilities(job_.engine().name()).maps || !job_.source().sizes().empty()),
            "--wear-out counts the blocks of a write; put that test first, with one --block, and "
            "no mmap");
}

PlannedTest DiskSet::planned(const std::string& test) const {
  return test == "cachesize" ? PlannedTest{"disk.cachesize", Unit::kBytes, false}
                             : FileSet::planned(test);
}

Params DiskSet::params() const {
  Params params = FileSet::params();
  add_disk_params(params, job_, settings());
  if (setup().is_sized_by_cache) return params.set("size", std::string("auto"));
  return settings().has("wear-out") ? params.set("size", std::string("timed"))
                                    : params.set("size", worker_bytes(job_));
}

SetFacts DiskSet::facts() const {
  SetFacts facts = facts_of(job_);
  facts.space_bytes =
      copies() * static_cast<double>(worker_bytes(job_)) * static_cast<double>(facts.workers);
  if (is_open())
    facts.most_bytes = survey().foreign_bytes.value_or(most_bytes({std::max(copies(), 1.0)}));
  return facts;
}

bool DiskSet::is_size_open() const {
  return leaves_size_open() && !settings().given("size") && uses_files() &&
         !settings().meets("tests=cachesize");
}

void DiskSet::adapt() {
  scratch_.emplace(session(), setup(), settings().flag("shared-file"));
  const auto in_all = [&] {
    return format_bytes(static_cast<double>(worker_bytes(job_) * setup().workers()));
  };
  const double room =
      room_per_worker(survey(), setup().clients).bytes * settings().percent("fit") / 100;
  if (is_foreign()) {
    fit_to_foreign_file();
  } else if (settings().has("fit") && copies() * static_cast<double>(worker_bytes(job_)) > room) {
    const std::string asked = in_all();
    const uint64_t grain = job_.source().block() * files_per_worker(job_);
    resize(job_, setup(),
           std::max<uint64_t>(static_cast<uint64_t>(room / copies()) / grain, 1) * grain);
    if (!settings().has("wear-out"))
      session().note(
          fmt::format("To fit the free space, the files hold {} in place of {}.", in_all(), asked));
  }
  name_files();
  // With no size given, kept files are used at the size that they have.
  const uint64_t kept = asked_bytes(job_, setup()) == 0 ? kept_bytes() : 0;
  if (kept >= (settings().given("block") ? job_.source().block() : 1)) resize(job_, setup(), kept);
  most_worker_bytes_ = worker_bytes(job_);
}

void DiskSet::check() {
  check_overwritten();
  require_memory_for(job_);
  if (is_foreign()) return;
  if (settings().meets("tests=cachesize") &&
      !survey().all_of(std::not_fn(&pb::TargetFacts::in_memory))) {
    throw bad_input("cachesize needs a target on storage, and this one is in memory; give another");
  }
  const double bytes = copies() * static_cast<double>(worker_bytes(job_) -
                                                      std::min(worker_bytes(job_), kept_bytes()));
  // A kept file has a label beside it.
  const double inodes = bytes == 0 || settings().flag("shared-file")
                            ? 0
                            : (copies() + (scratch_->is_kept() ? 1 : 0)) * files_per_worker(job_);
  require_room_per_worker({bytes, inodes},
                          files_per_worker(job_) > 1 ? "--size or --files-per-worker" : "--size");
}

void DiskSet::name_files() {
  const uint64_t each = files_per_worker(job_);
  const bool shared = is_foreign() || settings().flag("shared-file");
  files_.clear();
  owners_.clear();
  for (const Client& client : setup().clients) {
    for (uint64_t place = 0; place < client.threads * each; ++place) {
      const std::string number =
          fmt::format("{}.{}{}", client.host + 1, (place / each) + 1,
                      each > 1 ? fmt::format(".{}", (place % each) + 1) : "");
      pb::DiskFile& file = files_.emplace_back();
      file.set_target(client.target);
      file.set_id(random_word() << 24);
      if (shared)
        file.set_offset(owners_.size() *
                        (job_.files().step() > 0 ? job_.source().block() : job_.files().size()));
      owners_.push_back({client.host});
      if (is_foreign()) continue;
      file.set_scratch(scratch_->of(client.host));
      file.set_name(fmt::format("{}data.{}", kOwnPrefix, shared ? "shared" : number));
      file.set_copy_to(fmt::format("{}copy.{}", kOwnPrefix, number));
    }
  }
}

void DiskSet::begin_anew() {
  if (written_ && !is_foreign()) scratch_->renew();
  name_files();
}

void DiskSet::prepare(const Trial& trial) {
  if (!std::exchange(begun_, true)) {
    if (is_foreign() || !uses_files()) content_ = Content::kWhole;
    // Earlier steps may have taken hours.
    if (is_foreign()) check_overwritten();
    if (!is_foreign() && !scratch_->is_kept()) scratch_->make();
    name_files();
    if (scratch_->is_kept()) load_kept();
  }
  const DiskTest& test = disk_test(trial.test());
  const bool must_know_content = job_.data().verify() && test.reads_file();
  if (test.creates) {
    resize(job_, setup(), most_worker_bytes_);
    begin_anew();
  } else if (uses_files() && content_ < (must_know_content ? Content::kWhole : Content::kPatchy)) {
    begin_anew();
    pass_over(trial, pb::FileJob::WRITE, "writing files to test");
  }
}

// A warm client is the job's own doing.
void DiskSet::warm(const Trial& trial) {
  if (settings().text("cache") == "server" && disk_test(trial.test()).reads_file() && uses_files())
    pass_over(trial, pb::FileJob::READ, "warming the server");
}

ServerFiles DiskSet::files_on_server(const Trial& trial) const {
  if (disk_test(trial.test()).always_warm || !uses_files()) return {};
  return is_foreign() ? ServerFiles{.paths = {""}} : ServerFiles{.scratches = scratch_->names()};
}

TrialData DiskSet::data_of(const Trial& trial) const {
  const DiskTest& test = disk_test(trial.test());
  if (!uses_files()) return {};
  const bool is_warm = (test.always_warm || settings().text("cache") == "warm") &&
                       !job_.engine().direct() && setup().target_kind().has_client_cache;
  TrialData data{.reads = test.reads_file() && !is_warm, .writes = test.writes()};
  const uint64_t size = job_.files().size();
  if (setup().target_kind().holds_objects) data.object_bytes = size;
  for (size_t place = 0; place < files_.size(); ++place) {
    pb::DiskFile file = files_[place];
    // Blocks that take turns are sampled as if each worker had a stretch of the file.
    if (job_.files().step() > 0) file.set_offset(place * size);
    data.add_extent(owners_[place].host, file, size);
  }
  return data;
}

void DiskSet::pass_over(const Trial& trial, pb::FileJob::Access access,
                        const std::string& purpose) {
  const bool writes = access == pb::FileJob::WRITE;
  pb::FileJob job = plain_job(access, job_.data());
  pb::FileJob::Files& files = *job.mutable_files();
  files.set_size(job_.files().size());
  files.set_per_worker(job_.files().per_worker());
  files.set_step(job_.files().step());
  files.set_fresh(writes && !settings().flag("shared-file"));
  files.set_complete(writes);
  files.set_evict(!writes);
  job.mutable_source()->set_file_by_file(files_per_worker(job) > 1);
  job.mutable_source()->set_block(files.step() > 0 ? job_.source().block()
                                                   : std::min(files.size(), kMiB));
  if (setup().target_kind().holds_objects) job.mutable_source()->set_block(part_bytes());
  // One long flush at the end would look like a stall behind a throttle.
  job.mutable_durability()->set_write_behind(writes && files_per_worker(job) == 1 &&
                                             files.step() == 0 &&
                                             survey().all_of(&pb::TargetFacts::pages_go_to_device));
  const Trial untimed = trial.preparation(writes ? "write" : "read", purpose);
  Group group = group_for(untimed);
  run_on_files(untimed, group, job);
}

pb::FileJob DiskSet::job_for(const Trial& trial) const {
  const DiskTest& test = disk_test(trial.test());
  const bool warm = test.always_warm || settings().text("cache") == "warm";
  pb::FileJob job = job_;
  shape_for(job, test);
  leave_out_pauses(job, trial);
  pb::FileJob::Files& files = *job.mutable_files();
  if (trial.part > 0)
    files.set_size(round_to_blocks(job, trial.part / setup().workers()) / files_per_worker(job));
  // Workers that share a file cannot each start it anew; begin_anew() has removed it.
  files.set_fresh((test.creates && !settings().flag("shared-file")) ||
                  test.access == pb::FileJob::COPY);
  // A part of the files must not have to compete with the rest.
  files.set_evict((!warm || test.name == "cachesize") && !test.creates);
  files.set_preload(warm && !test.creates && !job.engine().direct() && uses_files());
  // A rewrite that was cut short leaves a usable file, unless its content has to be known.
  const bool is_needed =
      trial.next_test.empty() ? trial.duration == 0ns : !disk_test(trial.next_test).creates;
  files.set_complete(test.changes_file() && uses_files() && trial.role != Role::kUnmeasured &&
                     (job.data().verify() || scratch_->is_kept() || (test.creates && is_needed)));
  job.mutable_durability()->set_flush(job.durability().flush() && test.writes());
  if (is_cold_only_if_direct(job, survey())) job.mutable_engine()->set_direct(true);
  job.mutable_durability()->set_write_behind(
      can_write_behind(job, setup().target_kind(), survey()));
  return job;
}

GroupRecord DiskSet::perform(const Trial& trial, Group& group) {
  const DiskTest& test = disk_test(trial.test());
  if (test.always_warm) group.params.set("cache", std::string("warm"));
  // An object that the stonewall had cut short could not be continued.
  if (setup().target_kind().holds_objects && test.creates && group.duration == 0ns)
    group.stonewall = false;
  // Another order for each load, or a cache behind this host's would know the first blocks.
  if (trial.ops_per_s) job_.mutable_source()->set_seed(job_.source().seed() + 1);
  if (test.creates && settings().has("wear-out") && trial.role == Role::kMeasured)
    return wear_out(trial, group, job_for(trial));
  return run_on_files(trial, group, job_for(trial));
}

GroupRecord DiskSet::run_on_files(const Trial& trial, Group& group, const pb::FileJob& job) {
  // Only cold reads leave their own files.
  const bool is_cold_read = job.source().access() == pb::FileJob::READ && job.files().evict();
  taken_ = choose_writers(session(), survey(), owners_, is_cold_read);
  FileJobs jobs;
  for (const size_t host : live_hosts())
    jobs.emplace(host, job).first->second.mutable_files()->set_overwrite(is_foreign() &&
                                                                         changes_files(job));
  for (size_t place = 0; place < files_.size(); ++place) {
    if (!jobs.contains(owners_[place].host)) continue;
    // On a shared target, each host may know it by a path of its own.
    (*jobs[owners_[place].host].mutable_files()->add_list() = files_[taken_[place]])
        .set_target(files_[place].target());
  }
  if (!changes_files(job)) return run_file_jobs(trial, group, std::move(jobs));

  written_ = true;
  note_change(Content::kIncomplete, {});
  GroupRecord record = run_file_jobs(trial, group, std::move(jobs));
  const bool is_whole = writes_everything(job.source()) && job.files().complete();
  note_change(is_whole                          ? Content::kWhole
              : disk_test(trial.test()).creates ? Content::kIncomplete
                                                : Content::kPatchy,
              record);
  return record;
}

void DiskSet::note_change(Content content, const GroupRecord& record) {
  for (const HostRecord& host : record.hosts) {
    size_t place = std::ranges::lower_bound(owners_, host.host, {}, &Share::host) - owners_.begin();
    // An observer has no files.
    if (place == owners_.size()) continue;
    const auto detail = unpack<pb::DiskDetail>(host.record.detail());
    for (const uint32_t generation : detail.generations())
      files_.at(place++).set_generation(generation);
  }
  content_ = content;
  if (scratch_->is_kept()) save_kept();
}

// The last block is always the second phase's, so that every worker has a part in it.
GroupRecord DiskSet::wear_out(const Trial& trial, Group& group, pb::FileJob job) {
  const uint64_t block = job.source().block();
  const uint64_t most_blocks = most_worker_bytes_ / block;
  if (most_blocks < 2) throw bad_input("--wear-out needs room for two blocks; raise --size");
  // A later read checks the data; reading back here would first write up to the limit.
  job.mutable_data()->set_verify(false);
  job.mutable_files()->set_complete(false);
  job.mutable_source()->set_most_ops(most_blocks - 1);
  group.stonewall = false;
  Group first = group;
  first.duration = settings().duration("wear-out");
  GroupRecord record = run_on_files(trial, first, job);

  const uint64_t blocks = most_operations(record) + 1;
  if (blocks == most_blocks) {
    session().note(
        fmt::format("disk.write reached its limit of {} a worker before the wear-out time.",
                    format_bytes(static_cast<double>(most_worker_bytes_))));
  }
  resize(job_, setup(), blocks * block);
  FileJobs rest;
  for (const HostRecord& host : record.hosts) {
    if (last_jobs.contains(host.host))
      continue_to(rest[host.host] = last_jobs.at(host.host), host.record, blocks);
  }
  const GroupRecord caught_up = run_file_jobs(trial, group, std::move(rest));
  note_change(Content::kWhole, caught_up);
  return join_phases(std::move(record), caught_up);
}

Figures DiskSet::figures(const Trial& trial, Judge& judge) {
  Figures figures = BlockSet::figures(trial, judge);
  for (pb::Measurement& figure : figures) {
    if (last_jobs.begin()->second.engine().direct() && !job_.engine().direct()) {
      figure.add_notes("reads of less than a page are cold only with direct I/O, so that was used");
    }
    describe_readers(figure, session(), owners_, taken_);
  }
  return figures;
}

}  // namespace lockstep
