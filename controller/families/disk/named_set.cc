#include "controller/families/disk/named_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <tuple>

#include "common/limits.h"
#include "common/random.h"
#include "common/target.h"
#include "controller/families/disk/named_options.h"
#include "controller/storage/file_names.h"
#include "controller/storage/overwrite.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Found = pb::FoundFiles::File;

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
  return hash_of_name(fs::path(path).filename()) << 24;
}

pb::MakeFiles::Room room_of(const Settings& settings) {
  const std::string room = settings.text("preallocate");
  if (room.empty()) return pb::MakeFiles::NO_ROOM;
  if (room == "truncate") return pb::MakeFiles::TRUNCATE;
  return room == "allocate" ? pb::MakeFiles::ALLOCATE : pb::MakeFiles::KEEP_SIZE;
}

bool fills_files(const Settings& settings, const pb::FileJob& job) {
  const std::string when = settings.text("lay-out");
  return when.empty() ? job.source().access() != pb::FileJob::WRITE : when != "never";
}

}  // namespace

void check_file_patterns(const Settings& settings) {
  if (!kind_of(settings.arguments[0]).has_named_files) {
    throw bad_input("--file cannot work with an nfs:// target; mount the export");
  }
  for (const std::string& pattern : file_patterns(settings.text("file"))) {
    if (pattern.starts_with('/'))
      holder_of(fill_file_pattern(pattern, "", 0, 0), settings.arguments);
  }
}

pb::FilePlace NamedSet::Place::at(const std::string& path) const {
  pb::FilePlace place;
  place.set_target(target);
  place.set_path(path);
  place.set_origin(origin);
  place.set_data_id(data_id_of(path));
  return place;
}

NamedSet::NamedSet(Session& session, const DiskSetup& setup, const pb::FileJob& job)
    : session_(session), setup_(setup), job_(job) {
  name_files();
  if (setup.uses_files()) find(live_hosts());
  for (auto& [host, files] : hosts_) {
    for (size_t i = 0; i < files.uses.size(); ++i) {
      measure_out(files.uses[i], files.places.at(files.uses[i].path), i / files_per_worker(job));
    }
    for (auto& [path, place] : files.places) {
      place.to_fill = fills_files(setup.settings, job) && place.found.size() < place.length;
      if (!place.is_users() || !changes_files(job)) continue;
      if (may_overwrite(setup.settings, path)) {
        check_overwrite(session, {{host, path}});
        continue;
      }
      throw bad_input(fmt::format("{0} is not a file that Lockstep made, and would be overwritten; "
                                  "use another name, or allow it with --overwrite {1}",
                                  path, shell_quote(path)))
          .on_host(session.hosts()[host].name);
    }
  }
}

std::vector<size_t> NamedSet::live_hosts() const {
  return session_.live_hosts(setup_.clients.size());
}

void NamedSet::name_files() {
  const std::vector<std::string> patterns = file_patterns(setup_.settings.text("file"));
  const std::vector<std::string>& targets = setup_.settings.arguments;
  std::vector<std::string> names;
  for (const HostSpec& host : session_.hosts()) names.push_back(host.name);
  const std::map<std::string, std::string> short_names = short_host_names(names);
  for (const size_t host : live_hosts()) {
    const DiskClient& client = setup_.clients[host];
    for (uint64_t use = 0; use < client.threads * files_per_worker(job_); ++use) {
      const uint64_t worker = use / files_per_worker(job_);
      const uint64_t file = use % files_per_worker(job_);
      const fs::path name = fill_file_pattern(patterns[file % patterns.size()],
                                              short_names.at(names[host]), worker, file);
      std::string target = targets.size() > 1 ? targets[worker % targets.size()] : client.target;
      if (name.is_absolute()) target = holder_of(name, targets);
      const std::string path = target / name;
      hosts_[host].places[path].target = target;
      hosts_[host].uses.push_back({.path = path});
    }
  }
}

void NamedSet::find(const std::vector<size_t>& hosts) {
  std::vector<Assignment> queries;
  for (const size_t host : hosts) {
    pb::FindFiles query;
    *query.mutable_expected() = job_.data();
    for (const auto& [path, place] : hosts_.at(host).places) {
      *query.add_files() = place.at(path);
    }
    queries.push_back({host, pack(query)});
  }
  for (const auto& [host, answer] : session_.ask("looking for the files", queries)) {
    const auto found = unpack<pb::FoundFiles>(answer);
    int next = 0;
    for (auto& [path, place] : hosts_.at(host).places) {
      if (next < found.files_size()) place.found = found.files(next++);
      if (place.found.kind() == Found::MISSING) place.origin = pb::WAS_MISSING;
      // A user's empty file is lent to a test that writes, and never filled for one that reads.
      if (place.found.kind() != Found::EMPTY || !changes_files(job_)) continue;
      place.origin = pb::WAS_USERS_EMPTY_FILE;
      place.found.set_kind(Found::OURS);
    }
  }
}

void NamedSet::measure_out(Use& use, Place& place, uint64_t worker) const {
  const Settings& settings = setup_.settings;
  const uint64_t block = least_file_bytes(job_);
  const uint64_t present = place.found.size();
  const auto [shortest, longest] = read_file_sizes(settings);
  const uint64_t draw = hash_of_name(fs::path(use.path).filename()) ^ job_.source().seed();
  const uint64_t drawn = shortest + (mix_bits(draw) % (((longest - shortest) / block) + 1) * block);
  const uint64_t size =
      settings.given("size") ? settings.number("size") / files_per_worker(job_) : 0;
  const uint64_t whole = present > 0 ? present : drawn;

  const Portion offset = read_portion(settings, "offset");
  const Portion step = read_portion(settings, "offset-step");
  use.offset = offset.of(whole) + (worker * step.of(whole));
  if (offset.percent + step.percent > 0) {
    const uint64_t unit = settings.has("offset-align") ? settings.number("offset-align") : block;
    use.offset = (use.offset + unit - 1) / unit * unit;
  }
  if (settings.flag("append") && place.found.kind() != Found::DEVICE) use.offset = present;

  uint64_t end = drawn > 0 ? drawn : present;
  if (size > 0) end = use.offset + size;
  if (settings.has("part")) {
    end = std::min(end, use.offset + Portion{.percent = settings.percent("part")}.of(present));
  }
  if (place.found.kind() == Found::DEVICE) end = std::min(end, present);
  if (end == 0) {
    use.why_none = "is missing or empty, and no size is given; give one";
  } else if (end < use.offset + block || end > kMaxFileBytes) {
    use.why_none = fmt::format(
        "ends at {}, which leaves no block of {} bytes at offset {}; change "
        "the size or the offset",
        end, block, use.offset);
  } else {
    use.bytes = end - use.offset;
    place.length = std::max(place.length, end);
  }
}

std::vector<DiskClient> NamedSet::clients() const {
  std::vector<DiskClient> clients = setup_.clients;
  for (const auto& [host, files] : hosts_) {
    const Place& first = files.places.at(files.uses[0].path);
    clients[host].target = first.is_users() ? files.uses[0].path : first.target;
  }
  return clients;
}

bool NamedSet::takes_whole_length(const Place& place) const {
  const Settings& settings = setup_.settings;
  const pb::MakeFiles::Room room = room_of(settings);
  if (place.to_fill || room == pb::MakeFiles::ALLOCATE || room == pb::MakeFiles::KEEP_SIZE)
    return true;
  const std::array partial = {"duration",  "io-size",   "ops",    "skip",
                              "zone-size", "zone-skip", "offset", "offset-step"};
  return changes_files(job_) && !setup_.engine().only_space &&
         std::ranges::none_of(partial, [&](const char* name) { return settings.given(name); });
}

void NamedSet::require_room(const TargetSurvey& targets) const {
  if (!setup_.uses_files()) return;
  std::map<size_t, std::set<std::string>> directories;
  for (const auto& [host, files] : hosts_) {
    for (const auto& [path, place] : files.places) {
      if (!place.is_users()) directories[host].insert(place.target);
    }
  }
  const auto found = inspect_directories(session_, targets, directories);
  std::vector<SpaceNeed> needs;
  for (const auto& [host, files] : hosts_) {
    for (const auto& [path, place] : files.places) {
      const auto facts = found.find({host, place.target});
      if (place.is_users() || facts == found.end()) continue;
      const uint64_t lacking = place.length - std::min(place.length, place.found.size());
      needs.push_back({.host = host,
                       .target = place.target,
                       .facts = &facts->second,
                       .bytes = takes_whole_length(place) ? static_cast<double>(lacking) : 0,
                       .inodes = place.found.kind() == Found::MISSING ? 1.0 : 0.0,
                       .files = path,
                       .lasts = !setup_.settings.flag("unlink")});
    }
  }
  require_space(session_, needs,
                files_per_worker(job_) > 1 ? "--size or --files-per-worker" : "--size");
}

// These wait until the test's turn, since an earlier one may make its files.
void NamedSet::refuse_unusable() const {
  const Settings& settings = setup_.settings;
  const bool reads = job_.source().access() != pb::FileJob::WRITE && setup_.uses_files();
  for (const auto& [host, files] : hosts_) {
    for (const Use& use : files.uses) {
      const Place& place = files.places.at(use.path);
      std::string why = use.why_none;
      if (reads && place.found.size() < place.length && (place.is_users() || !place.to_fill)) {
        why = fmt::format(
            "holds {} bytes, too few to read {}, and may not be written out; lower "
            "the size, or write it first",
            place.found.size(), place.length);
      }
      if (reads && place.found.kind() == Found::EMPTY) {
        why =
            "is an empty file that Lockstep did not make, so there is nothing to read; use "
            "another name, or write it first";
      }
      if (place.found.has_other_data() && (place.is_users() || !place.to_fill)) {
        why =
            "cannot be verified, since it holds no test data that Lockstep wrote under this name "
            "with these settings; write it first with --verify, or read it without";
      }
      if (settings.flag("no-create") && setup_.uses_files() &&
          place.found.kind() == Found::MISSING) {
        why = "is missing, and may not be created; make it first";
      }
      if (setup_.engine().maps && use.bytes != files.uses[0].bytes && files_per_worker(job_) > 1) {
        why = "differs in size from the worker's other files, which mmap cannot map; use psync";
      }
      if (!why.empty()) throw bad_input(use.path + " " + why).on_host(session_.hosts()[host].name);
    }
  }
}

// The first host goes alone, so that files which all of them share are made and written once.
void NamedSet::make_ready() {
  refuse_unusable();
  const std::vector<size_t> hosts = live_hosts();
  if (!setup_.uses_files() || hosts.empty()) return;
  if (hosts.size() == 1 || setup_.settings.text("file").find("{host}") != std::string::npos) {
    make(hosts);
    lay_out(hosts);
    return;
  }
  const std::vector<size_t> others(hosts.begin() + 1, hosts.end());
  make({hosts[0]});
  make(others);
  lay_out({hosts[0]});
  find(others);
  lay_out(others);
}

pb::LeaveFiles NamedSet::leaving(const HostFiles& files) const {
  pb::LeaveFiles leave;
  leave.set_remove(setup_.settings.flag("unlink"));
  leave.set_keep_data(job_.data().one_generation());
  for (const auto& [path, place] : files.places) {
    const bool changed = changes_files(job_) || place.to_fill || leave.remove();
    if (changed && !place.is_users()) *leave.add_files() = place.at(path);
  }
  return leave;
}

void NamedSet::make(const std::vector<size_t>& hosts) {
  std::vector<Assignment> queries;
  for (const size_t host : hosts) {
    pb::MakeFiles query;
    query.set_room(room_of(setup_.settings));
    // A file's length must show how much of it has been written out.
    if (fills_files(setup_.settings, job_) && query.room() != pb::MakeFiles::NO_ROOM) {
      query.set_room(pb::MakeFiles::KEEP_SIZE);
    }
    for (const auto& [path, place] : hosts_.at(host).places) {
      if (place.is_users() || !(changes_files(job_) || place.to_fill)) continue;
      (*query.add_files() = place.at(path)).set_length(place.length);
    }
    *query.mutable_leave() = leaving(hosts_.at(host));
    if (!query.files().empty()) queries.push_back({host, pack(query)});
  }
  if (!queries.empty()) session_.ask("making the files", queries);
}

void NamedSet::lay_out(const std::vector<size_t>& hosts) {
  constexpr int kAtOnce = 64;
  pb::FileJob writing;
  writing.mutable_source()->set_access(pb::FileJob::WRITE);
  writing.mutable_source()->set_block(kMiB);
  writing.mutable_files()->set_size(kMiB);
  writing.mutable_engine()->set_name("psync");
  writing.mutable_engine()->set_depth(1);
  writing.mutable_durability()->set_flush(true);
  *writing.mutable_data() = job_.data();
  writing.mutable_data()->set_verify(false);
  std::vector<FileJobs> rounds;
  for (const size_t host : hosts) {
    size_t count = 0;
    for (const auto& [path, place] : hosts_.at(host).places) {
      if (!place.to_fill || place.is_users() || place.found.size() >= place.length) continue;
      if (count / kAtOnce == rounds.size()) rounds.emplace_back();
      auto& files =
          *rounds[count++ / kAtOnce].try_emplace(host, writing).first->second.mutable_files();
      *files.add_list() = disk_file(path, place);
      files.add_sizes(place.length);
      files.set_size(std::max(files.size(), place.length));
    }
  }
  for (FileJobs& round : rounds) {
    Group phase{.test = "disk.write", .stonewall = false, .purpose = "writing files to test"};
    add_file_jobs(phase, session_, std::move(round));
    session_.run(phase);
  }
}

pb::DiskFile NamedSet::disk_file(const std::string& path, const Place& place) const {
  pb::DiskFile file;
  const std::string name = fs::path(path).filename();
  file.set_target(place.is_users() ? path : fs::path(path).parent_path().string());
  if (!place.is_users()) file.set_name(name);
  if (!setup_.uses_files()) file.set_target(place.target);
  file.set_id(data_id_of(path));
  // The generation keeps files of one name, and runs, from holding the same bytes.
  const bool is_read_back = job_.data().one_generation();
  file.set_generation((is_read_back ? hash_of_name(session_.run_id()) : random_word()) >> 40);
  return file;
}

FileJobs NamedSet::jobs(const pb::FileJob& job) const {
  constexpr uint64_t kPage = 4 * kKiB;
  FileJobs jobs;
  for (const size_t host : live_hosts()) {
    pb::FileJob& own = jobs[host] = job;
    own.mutable_source()->set_seed(job.source().seed() + (uint64_t{host} << 32));
    pb::FileJob::Files& files = *own.mutable_files();
    files.set_size(job.source().block());
    for (const Use& use : hosts_.at(host).uses) {
      const Place& place = hosts_.at(host).places.at(use.path);
      (*files.add_list() = disk_file(use.path, place)).set_offset(use.offset);
      files.add_sizes(use.bytes);
      files.set_size(std::max(files.size(), (use.bytes + kPage - 1) / kPage * kPage));
      if (place.is_users() && changes_files(job)) files.set_overwrite(true);
    }
  }
  return jobs;
}

double NamedSet::working_set(const TargetSurvey& targets) const {
  std::map<std::tuple<std::string, std::string, uint64_t>, uint64_t> parts;
  for (const auto& [host, files] : hosts_) {
    const std::string space = targets.facts.contains(host) ? targets.facts.at(host).space_id() : "";
    for (const Use& use : files.uses) parts[{space, use.path, use.offset}] = use.bytes;
  }
  double bytes = 0;
  for (const auto& [part, size] : parts) bytes += static_cast<double>(size);
  return bytes;
}

void NamedSet::leave() {
  std::vector<Assignment> queries;
  for (const size_t host : live_hosts()) {
    const pb::LeaveFiles query = leaving(hosts_.at(host));
    if (setup_.uses_files() && !query.files().empty()) queries.push_back({host, pack(query)});
  }
  if (!queries.empty()) session_.ask("leaving the files", queries);
}

}  // namespace lockstep
