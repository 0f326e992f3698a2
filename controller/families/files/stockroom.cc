#include "controller/families/files/stockroom.h"

#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>

#include "common/limits.h"
#include "common/random.h"
#include "common/scratch_names.h"
#include "controller/storage/file_set.h"

namespace lockstep {
namespace {

std::map<size_t, pb::TreeStock> ask_labels(Session& session, const FilesSetup& setup,
                                           pb::TreeLabel::Action action,
                                           const std::map<size_t, pb::TreeStock>& stocks = {}) {
  if (!setup.settings.has("keep")) return {};
  std::vector<Assignment> queries;
  for (const size_t host : session.live_hosts(setup.clients.size())) {
    pb::TreeLabel query;
    query.set_action(action);
    query.set_target(setup.clients[host].target);
    query.set_scratch(kept_directory(setup.settings.text("keep")));
    query.set_host(host + 1);
    if (stocks.contains(host)) *query.mutable_stock() = stocks.at(host);
    queries.push_back({host, pack(query)});
  }
  std::map<size_t, pb::TreeStock> found;
  for (const auto& [host, answer] : session.ask("seeing to the kept files' labels", queries)) {
    auto stock = unpack<pb::TreeStock>(answer);
    if (files_in(stock) > 0 && !stock.sizes().empty()) found[host] = std::move(stock);
  }
  return found;
}

}  // namespace

uint64_t files_in(const pb::TreeStock& stock) {
  uint64_t files = 0;
  for (const pb::TreeStock::Share& share : stock.shares()) files += share.files();
  return files;
}

uint64_t files_of(const pb::TreeJob& job, const FilesSetup& setup, size_t host) {
  return setup.existing() ? setup.parts.at(host).files : files_in(job.stock());
}

uint64_t kept_files_per_worker(Session& session, const FilesSetup& setup) {
  const auto labels = ask_labels(session, setup, pb::TreeLabel::READ);
  uint64_t least = labels.empty() ? 0 : UINT64_MAX;
  for (const auto& [host, stock] : labels) {
    least = std::min(least, std::max<uint64_t>(files_in(stock) / setup.clients[host].threads, 1));
  }
  return least;
}

Stockroom::Stockroom(Session& session, FilesSetup& setup)
    : session_(session),
      setup_(setup),
      kept_(setup.settings.has("keep")),
      shared_(setup.settings.text("directory") == "shared") {
  if (setup.existing()) return;
  if (kept_ && setup.tests[0] != pb::TreeJob::WRITE) adopt_kept();
  make_directories();
}

void Stockroom::adopt_kept() {
  const Settings& settings = setup_.settings;
  const std::string path = setup_.clients[0].target + "/" + scratch_of(0);
  stocks_ = ask_labels(session_, setup_, pb::TreeLabel::READ);
  if (stocks_.empty() && !settings.flag("verify")) return;
  for (const size_t host : session_.live_hosts(setup_.clients.size())) {
    if (stocks_.contains(host)) continue;
    throw bad_input(fmt::format("{} holds no whole files for this host; check the name and the "
                                "hosts, or let a write test finish first",
                                path))
        .on_host(session_.hosts()[host].name);
  }
  const pb::TreeStock& first = stocks_.begin()->second;
  const bool same_sizes = std::ranges::equal(
      first.sizes(), setup_.sizes, [](const pb::WeightedSize& kept, const pb::WeightedSize& asked) {
        return google::protobuf::util::MessageDifferencer::Equals(kept, asked);
      });
  const uint64_t files = files_in(first) / setup_.clients[stocks_.begin()->first].threads;
  setup_.set_sizes({first.sizes().begin(), first.sizes().end()});
  if ((settings.given("size") && !same_sizes) ||
      (settings.given("files") && files != setup_.files && !settings.has("fit"))) {
    throw bad_input(
        fmt::format("{} holds {} a worker, of {} on average; drop --files and --size, "
                    "or write them anew with --tests write",
                    path, counted(files, "file"), format_bytes(setup_.mean_bytes)));
  }
  setup_.files = std::max<uint64_t>(files, 1);
  setup_.params.set("files", files);
}

std::string Stockroom::scratch_of(size_t host) const {
  if (kept_) return kept_directory(setup_.settings.text("keep"));
  return fmt::format("{}{}-{}", kScratchPrefix, token_, shared_ ? 1 : host + 1);
}

std::set<std::string> Stockroom::scratches() const {
  std::set<std::string> names;
  for (const auto& [host, stock] : stocks_) names.insert(scratch_of(host));
  return names;
}

void Stockroom::make_directories() {
  // A name that was never used can be in no client's cache of missing names.
  token_ = random_hex(12);
  std::vector<Assignment> queries;
  for (const size_t host : session_.live_hosts(setup_.clients.size())) {
    pb::MakeScratch query;
    query.set_target(setup_.clients[host].target);
    query.set_name(scratch_of(host));
    query.set_keep(kept_);
    if (queries.empty() || !shared_) queries.push_back({host, pack(query)});
  }
  session_.ask("making directories", queries);
}

void Stockroom::release() {
  if (setup_.existing()) return;
  if (kept_) {
    session_.note(fmt::format("{} in {}/{}; 'lockstep clean --only {}' removes them.",
                              is_empty() ? "Empty directories are left" : "The files are kept",
                              setup_.clients[0].target, scratch_of(0),
                              setup_.settings.text("keep")));
    return;
  }
  std::vector<Assignment> queries;
  for (const size_t host : session_.live_hosts(setup_.clients.size())) {
    pb::RemoveScratch query;
    query.set_target(setup_.clients[host].target);
    query.set_name(scratch_of(host));
    if (queries.empty() || !shared_) queries.push_back({host, pack(query)});
  }
  session_.ask("removing files", queries);
}

void Stockroom::begin_anew(uint64_t files_per_worker) {
  remove_labels();
  if (std::exchange(used_, true) && !kept_) {
    release();
    make_directories();
  }
  stocks_.clear();
  const uint64_t seed = random_word();
  for (const size_t host : session_.live_hosts(setup_.clients.size())) {
    pb::TreeStock& stock = stocks_[host];
    stock.set_seed(seed);
    stock.mutable_sizes()->Assign(setup_.sizes.begin(), setup_.sizes.end());
    stock.set_per_directory(shared_ ? 0 : setup_.settings.number("per-directory"));
    for (uint64_t thread = 0; thread < setup_.clients[host].threads; ++thread) {
      pb::TreeStock::Share& share = *stock.add_shares();
      share.set_id((host * kMaxThreads) + thread);
      share.set_files(files_per_worker);
    }
  }
}

void Stockroom::raise_to(uint64_t files_per_worker) {
  for (auto& [host, stock] : stocks_) {
    for (pb::TreeStock::Share& share : *stock.mutable_shares()) {
      share.set_made(share.files());
      share.set_files(std::max(share.files(), files_per_worker));
    }
  }
}

void Stockroom::note_written(const GroupRecord& record) {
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

void Stockroom::note_rewritten() {
  for (auto& [host, stock] : stocks_) stock.set_rewritten(true);
}

void Stockroom::remove_labels() { ask_labels(session_, setup_, pb::TreeLabel::REMOVE); }

void Stockroom::write_labels() { ask_labels(session_, setup_, pb::TreeLabel::WRITE, stocks_); }

}  // namespace lockstep
