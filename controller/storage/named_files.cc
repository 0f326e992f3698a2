#include "controller/storage/named_files.h"
#include <fmt/format.h>
#include <filesystem>
#include "controller/storage/space.h"

namespace lockstep {

pb::DiskFile NamedFiles::File::for_job() const {
  const std::filesystem::path path = place.path();
  pb::DiskFile file;
  file.set_target(is_users() ? path : path.parent_path());
  if (!is_users()) file.set_name(path.filename());
  return file;
}

NamedFiles::File& NamedFiles::add(size_t host, const std::string& target, const std::string& path) {
  File& file = hosts[host][path];
  file.place.set_target(target);
  file.place.set_path(path);
  return file;
}

void NamedFiles::find(const std::vector<size_t>& some, bool writes,
                      const pb::FileJob::Data& expected) {
  std::map<size_t, pb::FindFiles> queries;
  for (const size_t host : some) {
    *queries[host].mutable_expected() = expected;
    for (const auto& [path, file] : hosts[host]) *queries[host].add_files() = file.place;
  }
  for (const auto& [host, answer] :
       session_.ask("looking for the files", assignments_of(queries))) {
    const auto found = unpack<pb::FoundFiles>(answer);
    int next = 0;
    for (auto& [path, file] : hosts.at(host)) {
      if (next < found.files_size()) file.found = found.files(next++);
      if (file.found.kind() == Found::MISSING) file.place.set_origin(pb::WAS_MISSING);
      if (file.found.kind() != Found::EMPTY || !writes) continue;
      file.place.set_origin(pb::WAS_USERS_EMPTY_FILE);
      file.found.set_kind(Found::OURS);
    }
  }
}

void NamedFiles::require_room(const TargetSurvey& survey, bool fills_them,
                              const std::string& sized_by) const {
  // The files may lie on several file systems, and a host takes one query at a time.
  std::map<std::pair<size_t, std::string>, pb::TargetFacts> facts;
  std::vector<HostTargets> rounds;
  for (const auto& [host, surveyed] : survey.targets) {
    facts[{host, surveyed}] = survey.facts.at(host);
    size_t round = 0;
    for (const auto& [path, file] : hosts.at(host)) {
      if (file.is_users() || !facts.try_emplace({host, file.place.target()}).second) continue;
      if (round == rounds.size()) rounds.emplace_back();
      rounds[round++][host] = file.place.target();
    }
  }
  for (const HostTargets& round : rounds) {
    for (const auto& [host, answer] : session_.ask(
             "inspecting the target", queries_about<pb::InspectTarget>(round, [](auto&&...) {})))
      facts[{host, round.at(host)}] = unpack<pb::TargetFacts>(answer);
  }
  std::vector<SpaceNeed> needs;
  for (const auto& [host, surveyed] : survey.targets) {
    for (const auto& [path, file] : hosts.at(host)) {
      if (file.is_users() || facts.at({host, file.place.target()}).space_id().empty()) continue;
      needs.push_back({.host = host,
                       .target = file.place.target(),
                       .facts = &facts.at({host, file.place.target()}),
                       .space = {fills_them ? static_cast<double>(file.lacking()) : 0,
                                 file.found.kind() == Found::MISSING ? 1.0 : 0.0},
                       .files = path,
                       .lasts = !removes_});
    }
  }
  require_space(session_, needs, sized_by);
}

pb::LeaveFiles NamedFiles::leaving(const HostFiles& files) const {
  pb::LeaveFiles leave;
  leave.set_name(files.begin()->first +
                 (files.size() > 1 ? fmt::format(" (of {} files)", files.size()) : ""));
  leave.set_remove(removes_);
  leave.set_keep_data(keep_data_);
  for (const auto& [path, file] : files) {
    // What was changed is Lockstep's, though a later test that only reads may have found it empty.
    if (file.is_changed || (removes_ && !file.is_users())) *leave.add_files() = file.place;
  }
  return leave;
}

void NamedFiles::make(const std::vector<size_t>& some, pb::MakeFiles::Room room, bool keep_data) {
  keep_data_ = keep_data;
  std::map<size_t, pb::MakeFiles> queries;
  std::map<size_t, std::vector<File*>> asked;
  for (const size_t host : some) {
    for (auto& [path, file] : hosts.at(host)) {
      if (!file.is_wanted || file.is_users()) continue;
      file.is_changed = true;
      *queries[host].add_files() = file.place;
      asked[host].push_back(&file);
    }
  }
  for (auto& [host, query] : queries) {
    query.set_room(room);
    *query.mutable_leave() = leaving(hosts.at(host));
  }
  if (queries.empty()) return;
  for (const auto& [host, answer] : session_.ask("making the files", assignments_of(queries))) {
    const auto made = unpack<pb::FoundFiles>(answer);
    for (int i = 0; i < made.files_size(); ++i)
      asked.at(host).at(i)->found.set_identity(made.files(i).identity());
  }
}

void NamedFiles::release() {
  std::map<size_t, pb::LeaveFiles> queries;
  for (const auto& [host, files] : hosts) {
    if (pb::LeaveFiles leave = leaving(files); !leave.files().empty())
      queries[host] = std::move(leave);
  }
  if (!queries.empty())
    session_.ask(removes_ ? "removing the files" : "leaving the files", assignments_of(queries));
}

std::set<std::string> NamedFiles::paths_within_targets() const {
  std::set<std::string> paths;
  for (const auto& [host, files] : hosts) {
    for (const auto& [path, file] : files)
      paths.insert(path.substr(std::min(file.place.target().size() + 1, path.size())));
  }
  return paths;
}

}  // namespace lockstep
