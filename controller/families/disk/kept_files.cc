#include <fmt/format.h>
#include "controller/families/disk/disk_set.h"

namespace lockstep {
namespace {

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

bool is_labelled(const pb::KeptFile& kept) { return kept.size() > 0; }

}  // namespace

// By place in the list of files, but for those of a host that has been lost.
std::map<size_t, pb::KeptFile> DiskSet::read_labels() const {
  std::map<size_t, pb::ReadKept> queries;
  for (size_t place = 0; place < files_.size(); ++place)
    *queries[owners_[place].host].add_files() = files_[place];
  std::map<size_t, pb::KeptFile> labels;
  for (const auto& [host, answer] :
       session().ask("looking for kept files", assignments_of(queries))) {
    size_t place = std::ranges::lower_bound(owners_, host, {}, &Share::host) - owners_.begin();
    const auto found = unpack<pb::KeptFiles>(answer);
    for (const pb::KeptFile& label : found.files()) labels[place++] = label;
  }
  return labels;
}

uint64_t DiskSet::kept_bytes() const {
  if (!scratch_->is_kept()) return 0;
  uint64_t least = UINT64_MAX;
  for (const auto& [place, label] : read_labels()) least = std::min(least, label.size());
  return least == UINT64_MAX ? 0 : least * files_per_worker(job_);
}

void DiskSet::load_kept() {
  if (disk_test(settings().text("tests")).creates) return scratch_->make();
  const std::map<size_t, pb::KeptFile> labels = read_labels();
  const auto any_label = [&](const auto& holds) {
    return std::ranges::any_of(labels, [&](const auto& entry) { return holds(entry.second); });
  };
  if (job_.data().verify() && !any_label(is_labelled)) {
    throw bad_input(
        scratch_->path() +
        " holds no whole files to verify; check the name, or let a write test finish first");
  }
  scratch_->make();
  // Only a write test replaces what an earlier run left, which may be evidence of damage.
  const bool inherited = any_label([&](const pb::KeptFile& kept) {
    return is_labelled(kept) && kept.run_id() != session().run_id();
  });
  const bool any_missing = any_label(std::not_fn(is_labelled));
  content_ = Content::kWhole;
  for (const auto& [place, kept] : labels) {
    pb::DiskFile& file = files_.at(place);
    const std::string path = fmt::format("{}/{}/{}", file.target(), file.scratch(), file.name());
    const std::string& host = session().hosts()[owners_[place].host].name;
    if (kept.cut_short()) {
      throw failure(fmt::format("the kept file {} is missing or shorter than when it was written; "
                                "suspect the storage, or run the write test again",
                                path))
          .on_host(host);
    }
    const auto unfit = why_unfit(kept, job_);
    // Where a file is missing no size was adopted, so the others seem too small as well.
    if (unfit && inherited && (!any_missing || !is_labelled(kept))) {
      throw bad_input(fmt::format("the kept file {} {}; give the hosts, --threads and size that "
                                  "wrote the files, or run the write test again",
                                  path, *unfit))
          .on_host(host);
    }
    if (unfit) content_ = Content::kIncomplete;
    if (kept.patchy()) content_ = std::min(content_, Content::kPatchy);
    file.set_id(kept.id());
    file.set_generation(kept.generation());
  }
  if (content_ == Content::kIncomplete)
    session().note(
        "No whole kept files matched these settings, so new ones were written off the clock.");
}

void DiskSet::save_kept() const {
  std::map<size_t, pb::WriteKept> queries;
  for (size_t place = 0; place < files_.size(); ++place) {
    pb::WriteKept& query = queries[owners_[place].host];
    *query.add_files() = files_[place];
    query.set_size(content_ == Content::kIncomplete ? 0 : job_.files().size());
    query.set_compressible_percent(job_.data().compressible_percent());
    query.set_patchy(content_ == Content::kPatchy);
  }
  session().ask("labelling kept files", assignments_of(queries));
}

}  // namespace lockstep
