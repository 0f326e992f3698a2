#include "controller/storage/file_set.h"

#include <fmt/format.h>

#include "common/random.h"
#include "common/scratch_names.h"
#include "controller/storage/clients.h"
#include "proto/kept.pb.h"
#include "proto/target.pb.h"

namespace lockstep {
namespace {

uint64_t new_file_id() { return random_word() << 24; }

std::vector<WorkerFile> name_files(const DiskSetup& setup, bool foreign) {
  // A name that was never used can be in no client's cache of missing names.
  const std::string token = random_hex(12);
  std::vector<WorkerFile> files;
  const uint64_t each = files_per_worker(setup.job);
  const bool shared = foreign || setup.settings.flag("shared-file");
  for (const DiskClient& client : setup.clients) {
    // A directory for each host, so that agents under different users never share one.
    const size_t owner = shared ? setup.clients[0].host : client.host;
    for (uint64_t place = 0; place < client.threads * each; ++place) {
      const std::string number =
          fmt::format("{}.{}{}", client.host + 1, (place / each) + 1,
                      each > 1 ? fmt::format(".{}", (place % each) + 1) : "");
      pb::DiskFile file;
      file.set_target(client.target);
      file.set_id(new_file_id());
      const bool in_turn = setup.job.files().step() > 0;
      if (shared)
        file.set_offset(files.size() * (in_turn ? setup.block() : setup.job.files().size()));
      if (!foreign) {
        file.set_scratch(setup.settings.has("keep")
                             ? kept_directory(setup.settings.text("keep"))
                             : fmt::format("{}{}-{}", kScratchPrefix, token, owner + 1));
        file.set_name(fmt::format("{}data.{}", kOwnPrefix, shared ? "shared" : number));
        file.set_copy_to(fmt::format("{}copy.{}", kOwnPrefix, number));
      }
      files.push_back({client.host, file});
    }
  }
  return files;
}

std::map<size_t, pb::KeptFiles> read_labels(Session& session,
                                            const std::vector<WorkerFile>& files) {
  std::map<size_t, pb::ReadKept> queries;
  for (const auto& [host, file] : files) *queries[host].add_files() = file;
  std::map<size_t, pb::KeptFiles> found;
  for (const auto& [host, answer] :
       session.ask("looking for kept files", assignments_of(queries))) {
    found[host] = unpack<pb::KeptFiles>(answer);
  }
  return found;
}

// Why the file, as its label describes it, cannot serve the tests.
std::optional<std::string> why_unfit(const pb::KeptFile& kept, const pb::FileJob& job) {
  if (kept.size() == 0) return "is missing or half written";
  if (kept.size() < job.files().size()) {
    return fmt::format("has {}, not {}", format_bytes(static_cast<double>(kept.size())),
                       format_bytes(static_cast<double>(job.files().size())));
  }
  if (kept.compressible_percent() != job.data().compressible_percent()) {
    return fmt::format("was written with --compressible {}", kept.compressible_percent());
  }
  if (kept.patchy() && job.data().verify()) return "was changed in part, so it cannot be verified";
  return std::nullopt;
}

// `holds` for any label.
bool any_label(const std::map<size_t, pb::KeptFiles>& labels,
               const std::function<bool(const pb::KeptFile&)>& holds) {
  return std::ranges::any_of(
      labels, [&](const auto& host) { return std::ranges::any_of(host.second.files(), holds); });
}

bool is_labelled(const pb::KeptFile& kept) { return kept.size() > 0; }

}  // namespace

std::string kept_directory(const std::string& name) {
  if (name.size() > 200 || name.find('/') != std::string::npos || printable(name) != name) {
    throw bad_input("--keep takes a short name with no slash, such as 'baseline'");
  }
  return std::string(kScratchPrefix) + name;
}

uint64_t kept_size(Session& session, const DiskSetup& setup) {
  uint64_t least = UINT64_MAX;
  for (const auto& [host, labels] : read_labels(session, name_files(setup, false))) {
    for (const pb::KeptFile& label : labels.files()) least = std::min(least, label.size());
  }
  return least == UINT64_MAX ? 0 : least * files_per_worker(setup.job);
}

FileSet::FileSet(Session& session, const DiskSetup& setup, bool foreign)
    : session_(session), setup_(setup), foreign_(foreign), kept_(setup.settings.has("keep")) {
  files_ = name_files(setup, foreign);
  if (foreign || !setup.uses_files()) state_ = State::kWhole;
  if (kept_ && setup.job.data().verify() && !starts_anew() &&
      !any_label(read_labels(session, files_), is_labelled)) {
    throw bad_input(fmt::format(
        "{}/{} holds no whole files to verify; check the name, or let a write test finish first",
        files_[0].file.target(), files_[0].file.scratch()));
  }
  if (!foreign) make_directories();
  if (kept_) load_kept();
}

std::vector<Assignment> FileSet::for_each_owner(
    const std::function<Any(const pb::DiskFile&)>& query) const {
  std::vector<Assignment> queries;
  for (const auto& [host, file] : files_) {
    if (!queries.empty() && (queries.back().host == host || setup_.settings.flag("shared-file"))) {
      continue;
    }
    queries.push_back({host, query(file)});
  }
  return queries;
}

void FileSet::make_directories() {
  session_.ask("making directories", for_each_owner([&](const pb::DiskFile& file) {
                 pb::MakeScratch query;
                 query.set_target(file.target());
                 query.set_name(file.scratch());
                 query.set_keep(kept_);
                 return pack(query);
               }));
}

void FileSet::release() {
  if (foreign_) return;
  if (kept_) {
    session_.note(fmt::format(
        "The files are kept in {}/{}; 'lockstep clean --only {}' removes them.",
        files_[0].file.target(), files_[0].file.scratch(), setup_.settings.text("keep")));
    return;
  }
  session_.ask("removing files", for_each_owner([](const pb::DiskFile& file) {
                 pb::RemoveScratch query;
                 query.set_target(file.target());
                 query.set_name(file.scratch());
                 return pack(query);
               }));
}

void FileSet::renew() {
  if (written_ && !kept_ && !foreign_) {
    release();
    make_directories();
  }
  for (WorkerFile& worker : files_) {
    worker.file.set_id(new_file_id());
    worker.file.set_generation(0);
  }
}

void FileSet::begin_change() {
  written_ = true;
  state_ = State::kIncomplete;
  if (kept_) save_kept();
}

void FileSet::end_change(State state, const GroupRecord& record,
                         const std::map<size_t, std::vector<size_t>>& worked_on) {
  for (const HostRecord& host : record.hosts) {
    const auto places = worked_on.find(host.host);
    if (places == worked_on.end()) continue;
    const auto detail = unpack<pb::DiskDetail>(host.record.detail());
    for (size_t i = 0; i < places->second.size() && std::cmp_less(i, detail.generations_size());
         ++i) {
      files_[places->second[i]].file.set_generation(detail.generations(static_cast<int>(i)));
    }
  }
  state_ = state;
  if (kept_) save_kept();
}

bool FileSet::starts_anew() const { return disk_test(setup_.settings.text("tests")).creates; }

void FileSet::load_kept() {
  if (starts_anew()) return;
  std::map<size_t, pb::KeptFiles> found = read_labels(session_, files_);
  // Only a write test replaces what an earlier run left, which may be evidence of damage.
  const bool inherited = any_label(found, [&](const pb::KeptFile& kept) {
    return is_labelled(kept) && kept.run_id() != session_.run_id();
  });
  const bool any_missing = any_label(found, std::not_fn(is_labelled));
  state_ = State::kWhole;
  std::map<size_t, int> seen;
  for (auto& [host, file] : files_) {
    if (seen[host] >= found[host].files_size()) continue;
    const pb::KeptFile& kept = found[host].files(seen[host]++);
    const std::string path = fmt::format("{}/{}/{}", file.target(), file.scratch(), file.name());
    if (kept.cut_short()) {
      throw failure(fmt::format("the kept file {} is missing or shorter than when it was "
                                "written; suspect the storage, or run the write test again",
                                path))
          .on_host(session_.hosts()[host].name);
    }
    const auto unfit = why_unfit(kept, setup_.job);
    // Where a file is missing no size was adopted, so the others seem too small as well.
    if (unfit && inherited && (!any_missing || !is_labelled(kept))) {
      throw bad_input(fmt::format("the kept file {} {}; give the hosts, --threads and size that "
                                  "wrote the files, or run the write test again",
                                  path, *unfit))
          .on_host(session_.hosts()[host].name);
    }
    if (unfit) state_ = State::kIncomplete;
    if (kept.patchy()) state_ = std::min(state_, State::kPatchy);
    file.set_id(kept.id());
    file.set_generation(kept.generation());
  }
  if (state_ == State::kIncomplete) {
    session_.note(
        "No whole kept files matched these settings, so new ones were written off the clock.");
  }
}

void FileSet::save_kept() {
  std::map<size_t, pb::WriteKept> queries;
  for (const auto& [host, file] : files_) {
    pb::WriteKept& query = queries[host];
    *query.add_files() = file;
    query.set_size(state_ == State::kIncomplete ? 0 : setup_.job.files().size());
    query.set_compressible_percent(setup_.job.data().compressible_percent());
    query.set_patchy(state_ == State::kPatchy);
  }
  session_.ask("labelling kept files", assignments_of(queries));
}

}  // namespace lockstep
