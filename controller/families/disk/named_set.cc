#include "controller/families/disk/named_set.h"
#include <fmt/format.h>
#include <filesystem>
#include "common/limits.h"
#include "common/random.h"
#include "controller/families/disk/named_job.h"
#include "controller/storage/file_names.h"
#include "controller/storage/overwrite.h"

namespace lockstep {
namespace {

using Found = NamedFiles::Found;

// The same in every release, since it decides what --verify expects.
uint64_t hash_of_name(const std::string& text) {
  uint64_t hash = 0;
  for (const unsigned char letter : text) hash = mix_bits(hash + letter + 1);
  return hash;
}

// The longest of the TARGETs that holds the path, or is it.
std::string holder_of(const std::string& path, const std::vector<std::string>& targets) {
  std::string holder;
  for (const std::string& target : targets) {
    const bool holds = target == "/" || (path + "/").starts_with(target + "/");
    if (holds && target.size() > holder.size()) holder = target;
  }
  if (holder.empty()) throw bad_input(path + " lies in no TARGET; give its directory as one");
  return holder;
}

// It follows from the file's name alone, so that any later run can verify the data.
uint64_t data_id_of(const std::string& path) {
  return hash_of_name(std::filesystem::path(path).filename()) << 24;
}

pb::MakeFiles::Room room_of(const Settings& settings) {
  const std::string room = settings.text("preallocate");
  if (room.empty()) return pb::MakeFiles::NO_ROOM;
  if (room == "truncate") return pb::MakeFiles::TRUNCATE;
  return room == "allocate" ? pb::MakeFiles::ALLOCATE : pb::MakeFiles::KEEP_SIZE;
}

// The job that reads what this one was seen to write, from the storage, and checks it.
FileJobs reading_back(FileJobs jobs, const GroupRecord& record) {
  FileJobs readers;
  for (const HostRecord& host : record.hosts) {
    if (!jobs.contains(host.host)) continue;
    pb::FileJob& job = readers[host.host] = std::move(jobs.at(host.host));
    pb::Walk& walk = *job.mutable_source()->mutable_walk();
    const std::string written = job.source().access() == pb::FileJob::MIXED ? "write" : "";
    // A walk that is timed may have gone over its files thousands of times.
    const uint64_t most = walk.passes() > 0
                              ? UINT64_MAX
                              : files_per_worker(job) * job.files().size() / least_file_bytes(job);
    for (const pb::Lane& lane : host.record.lanes()) {
      if (lane.name() != written) continue;
      for (const pb::Track& track : lane.tracks()) {
        walk.add_read_back_ops(track.log_ops().empty() ? 0
                                                       : std::min(most, *track.log_ops().rbegin()));
      }
    }
    job.mutable_source()->set_access(pb::FileJob::READ);
    job.mutable_data()->set_verify(true);
    job.mutable_files()->set_evict(true);
    job.mutable_files()->set_preload(false);
    job.mutable_files()->set_overwrite(false);
    job.clear_durability();
    job.clear_timing();
    job.clear_extras();
  }
  return readers;
}

}  // namespace

NamedSet::NamedSet(Setup own) : BlockSet("disk", std::move(own)), common_(read_disk_job(setup())) {
  const std::vector<std::string> patterns = file_patterns(settings().text("file"));
  for (const std::string& pattern : patterns) {
    if (pattern.starts_with('/'))
      holder_of(fill_file_pattern(pattern, "", 0, 0), settings().arguments);
  }
  if (!settings().has("files-per-worker")) common_.mutable_files()->set_per_worker(patterns.size());
  // The files' sizes are not known yet, and any shape can be verified.
  resize(common_, setup(), kMaxFileBytes);
  pb::FileJob unverified = common_;
  unverified.mutable_data()->set_verify(false);
  refuse_impossible(unverified, setup());
  read_file_sizes(settings());
  for (const char* name : {"offset", "offset-step"}) read_portion(settings(), name);
  for (const std::string& test : settings().values("tests"))
    named_job(common_, settings(), disk_test(test), false);
}

Params NamedSet::params() const {
  Params params = FileSet::params();
  add_disk_params(params, common_, settings());
  if (settings().has("invalidate")) params.set("cache", std::string("as-found"));
  const uint64_t size = asked_bytes(common_, setup());
  return size > 0 ? params.set("size", size) : params.set("size", std::string("file"));
}

SetFacts NamedSet::facts() const {
  SetFacts facts = facts_of(common_);
  const uint64_t each = std::max(asked_bytes(common_, setup()),
                                 read_file_sizes(settings()).most * files_per_worker(common_));
  facts.space_bytes = static_cast<double>(each) * static_cast<double>(facts.workers);
  if (!is_open()) return facts;
  facts.most_bytes = most_bytes({1});
  for (const auto& [host, uses] : uses_) {
    for (const Use& use : uses) {
      const uint64_t rest = use.file->found.size() - std::min(use.offset, use.file->found.size());
      if (use.file->is_users())
        facts.most_bytes = std::clamp<uint64_t>(rest * files_per_worker(common_) * facts.workers, 1,
                                                facts.most_bytes);
    }
  }
  return facts;
}

std::string NamedSet::lasting_files() const {
  return settings().flag("unlink")
             ? ""
             : join(settings().arguments, ":") + "/" + settings().text("file");
}

HostTargets NamedSet::locate() {
  const std::vector<std::string> patterns = file_patterns(settings().text("file"));
  const std::vector<std::string>& targets = settings().arguments;
  std::vector<std::string> names;
  for (const HostSpec& host : session().hosts()) names.push_back(host.name);
  const std::map<std::string, std::string> short_names = short_host_names(names);
  files_.emplace(session(), settings().flag("unlink"));
  for (const size_t host : live_hosts()) {
    const Client& client = setup().clients[host];
    for (uint64_t use = 0; use < client.threads * files_per_worker(common_); ++use) {
      const uint64_t worker = use / files_per_worker(common_);
      const uint64_t number = use % files_per_worker(common_);
      const std::filesystem::path name = fill_file_pattern(
          patterns[number % patterns.size()], short_names.at(names[host]), worker, number);
      std::string target = targets.size() > 1 ? targets[worker % targets.size()] : client.target;
      if (name.is_absolute()) target = holder_of(name, targets);
      NamedFiles::File& file = files_->add(host, target, target / name);
      file.place.set_data_id(data_id_of(file.place.path()));
      uses_[host].push_back({&file});
    }
  }
  look_for({.settings = settings(), .tests = tests()});
  HostTargets first_files;
  for (const auto& [host, uses] : uses_) first_files[host] = uses[0].file->survey_target();
  return first_files;
}

void NamedSet::look_for(const Trial& trial) {
  pb::FileJob job = common_;
  leave_out_pauses(job, trial);
  job_ = named_job(job, settings(), disk_test(trial.test()),
                   trial.duration.value_or(duration_of(trial.test())) > 0ns);
  if (uses_files()) files_->find(live_hosts(), changes_files(job_), job_.data());
  for (const size_t host : live_hosts()) {
    for (auto& [path, file] : files_->hosts.at(host)) file.place.set_length(0);
    for (size_t i = 0; i < uses_[host].size(); ++i)
      measure_out(uses_[host][i], i / files_per_worker(job_));
    for (auto& [path, file] : files_->hosts.at(host)) {
      file.is_wanted = changes_files(job_) || is_to_fill(file);
      if (!file.is_users() || !changes_files(job_)) continue;
      if (!may_overwrite(settings(), path)) {
        throw bad_input(
            fmt::format("{0} is not a file that Lockstep made, and would be overwritten; "
                        "use another name, or allow it with --overwrite {1}",
                        path, shell_quote(path)))
            .on_host(session().hosts()[host].name);
      }
      check_overwrite(session(), {{host, path}});
    }
  }
}

void NamedSet::measure_out(Use& use, uint64_t worker) const {
  const Settings& point = settings();
  NamedFiles::File& file = *use.file;
  use = {&file};
  const uint64_t block = least_file_bytes(job_);
  const uint64_t present = file.found.size();
  const auto [shortest, longest] = read_file_sizes(point);
  const uint64_t draw =
      hash_of_name(std::filesystem::path(file.place.path()).filename()) ^ job_.source().seed();
  const uint64_t drawn = shortest + (mix_bits(draw) % (((longest - shortest) / block) + 1) * block);
  const uint64_t size = asked_bytes(common_, setup()) / files_per_worker(job_);
  const uint64_t whole = present > 0 ? present : drawn;

  const Portion offset = read_portion(point, "offset");
  const Portion step = read_portion(point, "offset-step");
  use.offset = offset.of(whole) + (worker * step.of(whole));
  if (offset.percent + step.percent > 0) {
    const uint64_t unit = point.has("offset-align") ? point.number("offset-align") : block;
    use.offset = (use.offset + unit - 1) / unit * unit;
  }
  if (point.flag("append") && file.found.kind() != Found::DEVICE) use.offset = present;

  uint64_t end = drawn > 0 ? drawn : present;
  if (size > 0) end = use.offset + size;
  if (point.has("part")) {
    end = std::min(end, use.offset + Portion{.percent = point.percent("part")}.of(present));
  }
  if (file.found.kind() == Found::DEVICE) end = std::min(end, present);
  if (end == 0) {
    use.why_none = "is missing or empty, and no size is given; give one";
  } else if (end < use.offset + block || end > kMaxFileBytes) {
    use.why_none = fmt::format(
        "ends at {}, which leaves no block of {} bytes at offset {}; change "
        "the size or the offset",
        end, block, use.offset);
  } else {
    use.bytes = end - use.offset;
    file.place.set_length(std::max(file.place.length(), end));
  }
}

bool NamedSet::fills_files() const {
  const std::string when = settings().text("lay-out");
  return when.empty() ? job_.source().access() != pb::FileJob::WRITE : when != "never";
}

void NamedSet::check() {
  require_memory_for(common_);
  const bool takes_room = settings().meets("preallocate=allocate,keep-size");
  const bool writes_a_part =
      is_timed() || engine_abilities(common_.engine().name()).only_space ||
      std::ranges::any_of(
          std::array{"io-size", "ops", "skip", "zone-size", "zone-skip", "offset", "offset-step"},
          [&](const char* name) { return settings().given(name); });
  for (const std::string& test : tests()) {
    look_for({.settings = settings(), .tests = {test}});
    if (!uses_files()) continue;
    files_->require_room(survey(),
                         fills_files() || takes_room || (changes_files(job_) && !writes_a_part),
                         files_per_worker(job_) > 1 ? "--size or --files-per-worker" : "--size");
  }
}

// These wait until the test's turn, since an earlier one may make its files.
void NamedSet::refuse_unusable() const {
  const bool reads = job_.source().access() != pb::FileJob::WRITE && uses_files();
  for (const size_t host : live_hosts()) {
    for (const Use& use : uses_.at(host)) {
      const NamedFiles::File& file = *use.file;
      std::string why = use.why_none;
      if (reads && file.lacking() > 0 && !is_to_fill(file)) {
        why = fmt::format(
            "holds {} bytes, too few to read {}, and may not be written out; lower the size, or "
            "write it first",
            file.found.size(), file.place.length());
      }
      if (reads && file.found.kind() == Found::EMPTY) {
        why =
            "is an empty file that Lockstep did not make, so there is nothing to read; use another "
            "name, or write it first";
      }
      if (file.found.has_other_data() && !is_to_fill(file)) {
        why =
            "cannot be verified, since it holds no test data that Lockstep wrote under this name "
            "with these settings; write it first with --verify, or read it without";
      }
      if (settings().flag("no-create") && uses_files() && file.found.kind() == Found::MISSING)
        why = "is missing, and may not be created; make it first";
      if (engine_abilities(job_.engine().name()).maps && use.bytes != uses_.at(host)[0].bytes &&
          files_per_worker(job_) > 1) {
        why = "differs in size from the worker's other files, which mmap cannot map; use psync";
      }
      if (!why.empty())
        throw bad_input(file.place.path() + " " + why).on_host(session().hosts()[host].name);
    }
  }
}

void NamedSet::prepare(const Trial& trial) {
  if (is_reading_back_) return;
  look_for(trial);
  refuse_unusable();
  std::vector<size_t> first = live_hosts();
  if (!uses_files() || first.empty()) return;
  // The first host goes alone, so that files which all of them share are made and written once.
  std::vector<size_t> others;
  if (settings().text("file").find("{host}") == std::string::npos) {
    others.assign(first.begin() + 1, first.end());
    first.resize(1);
  }
  // A file's length must show how much of it has been written out.
  const bool keeps_size = fills_files() && settings().has("preallocate");
  for (const auto& hosts : {first, others})
    files_->make(hosts, keeps_size ? pb::MakeFiles::KEEP_SIZE : room_of(settings()),
                 job_.data().one_generation());
  pass_over(trial, first, pb::FileJob::WRITE);
  if (others.empty()) return;
  files_->find(others, changes_files(job_), job_.data());
  pass_over(trial, others, pb::FileJob::WRITE);
}

// A warm client is the job's own doing.
void NamedSet::warm(const Trial& trial) {
  if (settings().text("cache") == "server" && job_.source().access() != pb::FileJob::WRITE &&
      uses_files())
    pass_over(trial, live_hosts(), pb::FileJob::READ);
}

void NamedSet::pass_over(const Trial& trial, const std::vector<size_t>& hosts,
                         pb::FileJob::Access access) {
  constexpr size_t kAtOnce = 64;
  const bool writes = access == pb::FileJob::WRITE;
  pb::FileJob plain = plain_job(access, job_.data());
  plain.mutable_durability()->set_flush(writes);
  plain.mutable_files()->set_evict(!writes);
  std::vector<FileJobs> rounds;
  for (const size_t host : hosts) {
    size_t count = 0;
    for (const auto& [path, file] : files_->hosts.at(host)) {
      if (writes && !is_to_fill(file)) continue;
      if (count / kAtOnce == rounds.size()) rounds.emplace_back();
      auto& files =
          *rounds[count++ / kAtOnce].try_emplace(host, plain).first->second.mutable_files();
      *files.add_list() = disk_file(file);
      files.add_sizes(file.place.length());
      files.set_size(std::max(files.size(), file.place.length()));
    }
  }
  const Trial untimed = writes ? trial.preparation("write", "writing files to test")
                               : trial.preparation("read", "warming the server");
  for (FileJobs& round : rounds) {
    Group group = group_for(untimed);
    run_file_jobs(untimed, group, std::move(round));
  }
}

ServerFiles NamedSet::files_on_server(const Trial& trial) const {
  if (disk_test(trial.test()).always_warm || !uses_files() || settings().meets("invalidate=never"))
    return {};
  return {.paths = files_->paths_within_targets()};
}

TrialData NamedSet::data_of(const Trial& trial) const {
  if (!uses_files() || settings().text("lay-out") == "only") return {};
  const DiskTest& test = disk_test(trial.test());
  const bool is_warm = (test.always_warm || settings().meets("cache=warm") ||
                        settings().meets("invalidate=never")) &&
                       !job_.engine().direct();
  TrialData data{.reads = is_reading_back_ || (test.reads_file() && !is_warm),
                 .writes = test.writes() && !is_reading_back_};
  for (const size_t host : live_hosts()) {
    for (const Use& use : uses_.at(host)) {
      pb::DiskFile file = use.file->for_job();
      file.set_offset(use.offset);
      data.add_extent(host, file, use.bytes);
    }
  }
  return data;
}

pb::DiskFile NamedSet::disk_file(const NamedFiles::File& named) const {
  pb::DiskFile file = named.for_job();
  if (!uses_files()) file.set_target(named.place.target());
  file.set_id(named.place.data_id());
  // The generation keeps files of one name, and runs, from holding the same bytes.
  file.set_generation(
      (job_.data().one_generation() ? hash_of_name(session().run_id()) : random_word()) >> 40);
  return file;
}

GroupRecord NamedSet::perform(const Trial& trial, Group& group) {
  constexpr uint64_t kPage = 4 * kKiB;
  if (std::exchange(is_reading_back_, false)) {
    group.params.set("case", std::string("read-back"));
    group.stonewall = false;
    group.stop_rule = nullptr;
    return run_file_jobs(trial, group, std::exchange(read_back_, {}));
  }
  if (settings().text("lay-out") == "only") return {};
  // Another order for each load, or a cache behind this host's would know the first blocks.
  const uint64_t seed = job_.source().seed() + (trial.ops_per_s ? ++loads_ : 0);
  const double share = trial.part > 0 ? static_cast<double>(trial.part) / working_set() : 1;
  FileJobs jobs;
  for (const size_t host : live_hosts()) {
    pb::FileJob& own = jobs[host] = job_;
    own.mutable_source()->set_seed(seed + (uint64_t{host} << 32));
    pb::FileJob::Files& files = *own.mutable_files();
    files.set_size(job_.source().block());
    for (Use& use : uses_.at(host)) {
      const uint64_t block = least_file_bytes(job_);
      if (trial.part > 0)
        use.bytes = std::max<uint64_t>(
                        static_cast<uint64_t>(static_cast<double>(use.bytes) * share) / block, 1) *
                    block;
      (*files.add_list() = disk_file(*use.file)).set_offset(use.offset);
      files.add_sizes(use.bytes);
      files.set_size(std::max(files.size(), (use.bytes + kPage - 1) / kPage * kPage));
      if (use.file->is_users() && changes_files(job_)) files.set_overwrite(true);
    }
  }
  GroupRecord record = run_file_jobs(trial, group, std::move(jobs));
  if (settings().flag("verify") && changes_files(job_))
    read_back_ = reading_back(last_jobs, record);
  // Dropping the clean pages was meant to make the reads cold, so they are judged as such.
  for (auto& [host, job] : last_jobs) {
    if (job.files().invalidate() != pb::FileJob::Files::NEVER) job.mutable_files()->set_evict(true);
  }
  return record;
}

double NamedSet::working_set() const {
  std::map<std::tuple<std::string, std::string, uint64_t>, uint64_t> parts;
  for (const auto& [host, facts] : survey().facts) {
    for (const Use& use : uses_.at(host))
      parts[{facts.space_id(), use.file->place.path(), use.offset}] = use.bytes;
  }
  double bytes = 0;
  for (const auto& [part, size] : parts) bytes += static_cast<double>(size);
  return bytes;
}

FileWork NamedSet::work(const Trial& trial, const GroupRecord& record) const {
  FileWork work = BlockSet::work(trial, record);
  work.working_set = working_set();
  return work;
}

std::optional<Trial> NamedSet::follow_up(const Trial& trial) {
  if (read_back_.empty()) return std::nullopt;
  is_reading_back_ = true;
  Trial reading = trial.preparation(trial.test(), "");
  reading.role = Role::kMeasured;
  return reading;
}

void NamedSet::release() {
  if (uses_files()) files_->release();
}

}  // namespace lockstep
