#include "controller/families/disk/claimed_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/random.h"
#include "common/units.h"
#include "controller/storage/clients.h"

namespace lockstep {
namespace {

uint64_t fresh_file_id() { return random_word() << 24; }

}  // namespace

ClaimedSet::ClaimedSet(Session& session, const PassSetup& setup, uint64_t workers)
    : session_(session), setup_(setup), places_(setup.spots) {
  places_.resize(workers);
}

template <typename Query>
std::map<size_t, Any> ClaimedSet::ask_hosts(const std::string& purpose, const Query& shared) {
  std::map<size_t, Query> by_host;
  for (const FileSpot& place : places_) {
    pb::NamedFile& file = *by_host.try_emplace(place.host, shared).first->second.add_files();
    file.set_directory(place.directory);
    file.set_name(place.name);
  }
  return session_.ask(purpose, assignments_of(by_host));
}

void ClaimedSet::look(bool write) {
  pb::ClaimFiles query;
  query.set_write(write);
  query.set_keep(setup_.settings.flag("leave-files"));
  states_.assign(places_.size(), {});
  for (const auto& [host, answer] : ask_hosts("opening the files", query)) {
    const auto claims = unpack<pb::ClaimedFiles>(answer);
    int next = 0;
    for (size_t worker = 0; worker < places_.size() && next < claims.files_size(); ++worker) {
      if (places_[worker].host == host) states_[worker] = claims.files(next++);
    }
  }
}

bool ClaimedSet::is_foreign(size_t worker) const {
  const pb::ClaimedFiles::File& state = states_[worker];
  return state.identity() != 0 && !state.ours() &&
         !(state.can_be_borrowed() && setup_.changes_files());
}

TargetSurvey ClaimedSet::survey() const {
  std::vector<Assignment> queries;
  for (size_t worker = 0; worker < places_.size(); ++worker) {
    const FileSpot& place = places_[worker];
    if (std::ranges::count(queries, place.host, &Assignment::host) > 0) continue;
    pb::InspectTarget query;
    query.set_target(is_foreign(worker) ? place.path() : place.directory);
    queries.push_back({place.host, pack(query)});
  }
  TargetSurvey survey;
  for (const auto& [host, answer] : session_.ask("inspecting the target", queries)) {
    survey.facts[host] = unpack<pb::TargetFacts>(answer);
    session_.add_inventory(host, "target.file_system", survey.facts[host].file_system());
  }
  return survey;
}

void ClaimedSet::check(uint64_t largest_bytes) {
  look(false);
  for (size_t worker = 0; worker < places_.size(); ++worker) {
    const pb::ClaimedFiles::File& state = states_[worker];
    const auto refuse = [&](const std::string& text) {
      throw bad_input(places_[worker].path() + text)
          .on_host(session_.hosts()[places_[worker].host].name);
    };
    const bool foreign = is_foreign(worker);
    if (foreign && setup_.changes_files()) {
      refuse(
          " is not a file that Lockstep made, and would be overwritten; remove it or use "
          "another name");
    }
    if (foreign && state.id() == 0 && setup_.settings.flag("verify")) {
      refuse(" is not a file that Lockstep made, so it cannot be checked; drop -+d and -V");
    }
    if (setup_.needs_kept_file() && state.size() < largest_bytes) {
      refuse(fmt::format(
          " {}, and the tests need {} kB; add -i 0, or first write it with -i 0 -w",
          state.identity() == 0 ? "is missing" : fmt::format("has {} kB", state.size() / kKiB),
          largest_bytes / kKiB));
    }
  }
}

void ClaimedSet::require_room(const TargetSurvey& targets, uint64_t largest_bytes) const {
  std::map<size_t, std::set<std::string>> directories;
  for (const FileSpot& place : places_) directories[place.host].insert(place.directory);
  const auto found = inspect_directories(session_, targets, directories);
  std::vector<SpaceNeed> needs;
  for (size_t worker = 0; worker < places_.size(); ++worker) {
    const FileSpot& place = places_[worker];
    const auto facts = found.find({place.host, place.directory});
    if (facts == found.end()) continue;
    const uint64_t present = std::min(largest_bytes, states_[worker].size());
    needs.push_back({.host = place.host,
                     .target = place.directory,
                     .facts = &facts->second,
                     .bytes = static_cast<double>(largest_bytes - present),
                     .inodes = states_[worker].identity() == 0 ? 1.0 : 0.0,
                     .files = place.path(),
                     .lasts = setup_.settings.flag("leave-files")});
  }
  require_space(session_, needs, "-s or -g");
}

void ClaimedSet::claim() {
  const bool write = setup_.changes_files();
  look(write);
  std::set<std::pair<size_t, uint64_t>> seen;
  for (size_t worker = 0; write && worker < places_.size(); ++worker) {
    if (states_[worker].size() == 0) states_[worker].set_id(fresh_file_id());
    if (seen.emplace(places_[worker].host, states_[worker].identity()).second) continue;
    throw bad_input(fmt::format("two workers would write {}; give each a file of its own",
                                places_[worker].path()));
  }
}

void ClaimedSet::remove() { ask_hosts("removing the files", pb::RemoveFiles()); }

pb::DiskFile ClaimedSet::enter(size_t worker, const pb::FileJob& job, bool only_read) {
  pb::ClaimedFiles::File& state = states_[worker];
  const bool writes = job.source().access() == pb::FileJob::WRITE && !only_read;
  if (job.files().fresh()) {
    state.set_size(0);
    state.set_id(fresh_file_id());
  }
  pb::DiskFile file;
  file.set_target(is_foreign(worker) ? places_[worker].path() : places_[worker].directory);
  if (!is_foreign(worker)) file.set_name(places_[worker].name);
  file.set_id(state.id());
  file.set_only_read(only_read);
  // A pass that leaves part of the file alone writes the same generation again, or the file could
  // not be checked afterwards.
  const bool whole =
      job.source().pattern() != pb::FileJob::SAME_BLOCK && job.files().size() >= state.size();
  if (writes && whole) state.set_generation(state.generation() + 1);
  file.set_generation(state.generation() - (writes ? 1 : 0));
  return file;
}

}  // namespace lockstep
