#include <fmt/format.h>
#include <cmath>
#include "common/limits.h"
#include "common/random.h"
#include "controller/families/files/tree_set.h"
#include "controller/model/shapes.h"

namespace lockstep {
namespace {

// By test and place: what --keep had for each worker when the run began.
struct KeptAtFirst {
  std::map<std::pair<size_t, std::string>, uint64_t> files;
};

uint64_t count_files(const pb::TreeStock& stock) {
  uint64_t files = 0;
  for (const pb::TreeStock::Share& share : stock.shares()) files += share.files();
  return files;
}

// Hosts share a tree out if they know it by one path, on a server or on one machine.
std::map<size_t, pb::ScanTree> deal_the_tree(Session& session, const TargetSurvey& survey,
                                             bool may_differ) {
  std::map<std::pair<std::string, std::string>, std::vector<size_t>> sharers;
  for (const auto& [host, facts] : survey.facts) {
    const bool remote = facts.mount().network() && !may_differ;
    sharers[{remote ? "" : facts.space_id(), survey.targets.at(host)}].push_back(host);
  }
  if (sharers.size() > 1) {
    session.note(fmt::format("The hosts have {} trees between them, and each is read whole.",
                             sharers.size()));
  }
  std::map<size_t, pb::ScanTree> queries;
  for (const auto& [place, hosts] : sharers) {
    for (size_t part = 0; part < hosts.size(); ++part) {
      pb::ScanTree& query = queries[hosts[part]];
      query.set_target(place.second);
      query.set_parts(hosts.size());
      query.set_part(part);
    }
  }
  return queries;
}

}  // namespace

uint64_t TreeSet::files_of(size_t owner) const {
  if (parts_.contains(owner)) return parts_.at(owner).second;
  return stocks_.contains(owner) ? count_files(stocks_.at(owner)) : 0;
}

uint64_t TreeSet::files_in(const pb::TreeJob& job, size_t host) const {
  const uint64_t all = is_existing() ? files_of(host) : count_files(job.stock());
  return job.most_files() > 0 ? std::min(all, job.most_files()) : all;
}

// In whole pages, with its entry and its share of a directory.
Space TreeSet::space_per_file() const {
  constexpr double kEntryBytes = 64;
  const double directories = settings().text("directory") == "shared"
                                 ? 0
                                 : 1 / static_cast<double>(settings().number("per-directory"));
  double pages = 0;
  double weights = 0;
  for (const pb::WeightedSize& size : sizes_) {
    pages += std::ceil(static_cast<double>(size.bytes()) / kPageBytes) * size.weight();
    weights += size.weight();
  }
  return {(((pages / weights) + directories) * kPageBytes) + kEntryBytes, 1 + directories};
}

void TreeSet::adapt() {
  scratch_.emplace(session(), setup(), settings().text("directory") == "shared");
  if (survey().facts.empty()) return;
  if (survey().foreign_bytes) {
    throw bad_input(setup().clients[0].target +
                    " is not a directory; give one, or read it with 'lockstep disk'");
  }
  is_existing() ? scan_the_tree() : fit_the_files();
}

void TreeSet::fit_the_files() {
  // A worker's directories, and the scratch directory with its marker and label.
  constexpr double kOwnInodes = 5;
  // The free space is known from that time too.
  const auto [kept, is_first] = session().state_of_run<KeptAtFirst>().files.try_emplace(
      {session().part().number, lasting_files()});
  if (is_first) {
    for (const auto& [host, stock] : ask_labels(pb::TreeLabel::READ)) {
      const uint64_t each =
          std::max<uint64_t>(count_files(stock) / setup().clients[host].threads, 1);
      kept->second = kept->second == 0 ? each : std::min(kept->second, each);
    }
  }
  kept_files_ = kept->second;
  const bool must_fit = settings().has("fit") || (!settings().given("files") &&
                                                  setup().working_set == 0 && writes_for_a_time());
  if (!must_fit || (kept_files_ > 0 && tests()[0] != "write")) return;
  const Space room = room_per_worker(survey(), setup().clients);
  const double all = static_cast<double>(kept_files_) +
                     std::min(room.bytes / space_per_file().bytes,
                              (room.inodes - kOwnInodes) / space_per_file().inodes);
  const double share =
      settings().has("fit") ? settings().percent("fit") / 100 : kUsableShareOfSpace;
  most_files_ =
      static_cast<uint64_t>(std::clamp(all * share, 1.0, static_cast<double>(most_files_)));
  const uint64_t asked = std::exchange(files_, std::min(files_, most_files_));
  if (files_ < asked && params().values().contains("files")) {
    session().note(fmt::format("To fit the free space, each worker has {} in place of {}.",
                               counted(files_, "file"), asked));
  }
}

void TreeSet::check() {
  if (is_existing() || (kept_files_ > 0 && tests()[0] != "write")) return;
  const auto more = static_cast<double>(files_ - std::min(files_, kept_files_));
  require_room_per_worker(
      {more * space_per_file().bytes, std::ceil(more * space_per_file().inodes) + 1},
      "--files, --size or --threads");
}

void TreeSet::scan_the_tree() {
  const std::map<size_t, pb::ScanTree> queries =
      deal_the_tree(session(), survey(), settings().flag("mixed-targets"));
  double files = 0;
  double bytes = 0;
  bool any_readable = false;
  for (const auto& [host, answer] : session().ask("listing the files", assignments_of(queries))) {
    const auto found = unpack<pb::TreeFound>(answer);
    skips_.set_special(skips_.special() + found.skips().special());
    skips_.set_unreadable(skips_.unreadable() + found.skips().unreadable());
    skips_.set_gone(skips_.gone() + found.skips().gone());
    if (found.files() > 0) parts_[host] = {queries.at(host), found.files()};
    files += static_cast<double>(found.files());
    if (found.sampled_files() == 0) continue;
    any_readable = true;
    bytes += static_cast<double>(found.files()) * static_cast<double>(found.sampled_bytes()) /
             static_cast<double>(found.sampled_files());
  }
  const std::string& target = setup().clients[0].target;
  if (!any_readable && files + static_cast<double>(skips_.unreadable()) > 0) {
    throw bad_input(fmt::format(
        "no file in {} can be read; run the agents as a user who may read them", target));
  }
  if (files == 0 || (bytes == 0 && (has_test("read") || has_test("train")))) {
    throw bad_input(fmt::format(
        "{} {}; give a tree with data in it, or drop --existing to have files made", target,
        files > 0 ? "holds only empty files" : "is empty: it holds no regular files to read"));
  }
  mean_bytes_ = bytes / files;
}

// A label stands only beside whole files.
std::map<size_t, pb::TreeStock> TreeSet::ask_labels(pb::TreeLabel::Action action) const {
  if (!scratch_->is_kept()) return {};
  const auto fill = [&](size_t host, pb::TreeLabel& query) {
    query.set_action(action);
    query.set_scratch(scratch_->of(host));
    query.set_host(host + 1);
    if (action == pb::TreeLabel::WRITE && stocks_.contains(host))
      *query.mutable_stock() = stocks_.at(host);
  };
  std::map<size_t, pb::TreeStock> found;
  for (const auto& [host, answer] :
       session().ask("seeing to the kept files' labels",
                     queries_about<pb::TreeLabel>(survey().targets, fill))) {
    auto stock = unpack<pb::TreeStock>(answer);
    if (count_files(stock) > 0 && !stock.sizes().empty()) found[host] = std::move(stock);
  }
  return found;
}

void TreeSet::adopt_kept() {
  begun_ = true;
  stocks_ = ask_labels(pb::TreeLabel::READ);
  if (stocks_.empty() && !settings().flag("verify")) return;
  for (const size_t host : live_hosts()) {
    if (stocks_.contains(host)) continue;
    throw bad_input(scratch_->path() +
                    " holds no whole files for this host; check the name and the hosts, or let a "
                    "write test finish first")
        .on_host(session().hosts()[host].name);
  }
  const auto& [first_host, first] = *stocks_.begin();
  const bool same_sizes = std::ranges::equal(
      first.sizes(), sizes_, [](const pb::WeightedSize& kept, const pb::WeightedSize& asked) {
        return kept.bytes() == asked.bytes() && kept.weight() == asked.weight();
      });
  const uint64_t files = count_files(first) / setup().clients[first_host].threads;
  sizes_.assign(first.sizes().begin(), first.sizes().end());
  mean_bytes_ = mean_size(sizes_);
  if ((settings().given("size") && !same_sizes) ||
      (settings().given("files") && files != files_ && !settings().has("fit"))) {
    throw bad_input(
        fmt::format("{} holds {} a worker, of {} on average; drop --files and --size, or write "
                    "them anew with --tests write",
                    scratch_->path(), counted(files, "file"), format_bytes(mean_bytes_)));
  }
  files_ = std::max<uint64_t>(files, 1);
  has_adopted_ = true;
}

void TreeSet::begin_anew(uint64_t files_per_worker) {
  ask_labels(pb::TreeLabel::REMOVE);
  if (std::exchange(begun_, true)) scratch_->renew();
  stocks_.clear();
  const uint64_t seed = random_word();
  for (const size_t host : live_hosts()) {
    pb::TreeStock& stock = stocks_[host];
    stock.set_seed(seed);
    stock.mutable_sizes()->Assign(sizes_.begin(), sizes_.end());
    stock.set_per_directory(
        settings().text("directory") == "shared" ? 0 : settings().number("per-directory"));
    for (uint64_t thread = 0; thread < setup().clients[host].threads; ++thread) {
      pb::TreeStock::Share& share = *stock.add_shares();
      share.set_id((host * kMaxThreads) + thread);
      share.set_files(files_per_worker);
    }
  }
}

bool TreeSet::raise_to(uint64_t files_per_worker) {
  const auto is_whole = [&](const auto& host) {
    return count_files(host.second) >= files_per_worker * host.second.shares_size();
  };
  if (std::ranges::all_of(stocks_, is_whole)) return false;
  ask_labels(pb::TreeLabel::REMOVE);
  for (auto& [host, stock] : stocks_) {
    for (pb::TreeStock::Share& share : *stock.mutable_shares()) {
      share.set_made(share.files());
      share.set_files(std::max(share.files(), files_per_worker));
    }
  }
  return true;
}

void TreeSet::note_written(const GroupRecord& record) {
  std::map<size_t, pb::TreeStock> written;
  for (const HostRecord& host : record.hosts) {
    // An observer has no files.
    if (!stocks_.contains(host.host)) continue;
    pb::TreeStock& stock = written[host.host] = stocks_.at(host.host);
    const auto detail = unpack<pb::TreeDetail>(host.record.detail());
    for (int i = 0; i < std::min(stock.shares_size(), detail.files_size()); ++i) {
      stock.mutable_shares(i)->set_files(detail.files(i));
      stock.mutable_shares(i)->clear_made();
    }
  }
  stocks_ = std::move(written);
}

}  // namespace lockstep
