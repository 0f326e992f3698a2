#include "controller/families/meta/entry_set.h"
#include <fmt/format.h>
#include <cmath>
#include "common/entry_name.h"
#include "common/limits.h"
#include "common/random.h"
#include "common/scratch_names.h"

namespace lockstep {
namespace {

using pb::MetaJob;

MetaJob::Operation meta_operation(const Trial& trial) {
  return static_cast<MetaJob::Operation>(std::ranges::find(meta_test_names(), trial.test()) -
                                         meta_test_names().begin());
}

void keep_a_share(std::map<size_t, MetaJob>& jobs, double share, uint64_t fewest) {
  for (auto& [host, job] : jobs) {
    for (pb::MetaWorker& worker : *job.mutable_workers()) {
      const auto part = static_cast<uint64_t>(static_cast<double>(worker.entries()) * share);
      worker.set_entries(std::min(worker.entries(), std::max(fewest, part)));
    }
  }
}

}  // namespace

const std::vector<std::string>& meta_test_names() {
  static const std::vector<std::string> kNames = {"mkdir", "create", "stat",   "open",
                                                  "list",  "rename", "unlink", "rmdir"};
  return kNames;
}

EntrySet::EntrySet(Setup own)
    : FileSet("meta", std::move(own)),
      entries_(settings().number("files")),
      content_bytes_(settings().number("size")) {
  for (const std::string name : {"rate", "total-rate"}) {
    if (settings().rate(name).bytes_per_s > 0)
      throw bad_input("metadata tests count operations, not bytes; give --" + name +
                      " as in 500iops");
  }
  if (setup().working_set > 0)
    entries_ = std::clamp<uint64_t>(setup().working_set / setup().workers() / content_bytes_, 1,
                                    kMaxMetaEntries);
}

Params EntrySet::params() const {
  Params params = FileSet::params();
  if (settings().given("files") || setup().working_set > 0 || duration_of("") == 0ns)
    params.set("files", entries_);
  return params;
}

SetFacts EntrySet::facts() const {
  SetFacts facts = FileSet::facts();
  const auto content = static_cast<double>(content_bytes_);
  facts.space_bytes = static_cast<double>(entries_) * content * static_cast<double>(facts.workers);
  if (content == 0) return facts;
  if (settings().given("files"))
    facts.given_bytes = settings().number("files") * content_bytes_ * facts.workers;
  if (settings().meets("tests=open")) facts.cold_read = "open";
  if (is_open())
    facts.most_bytes =
        most_bytes({std::ceil(content / kPageBytes) * kPageBytes / content, 2 / content});
  return facts;
}

void EntrySet::adapt() {
  survey().require_directory();
  scratch_.emplace(session(), setup(), settings().text("directory") == "shared");
}

void EntrySet::check() {
  // Files and directories may be there at the same time, each kind in a directory of its own.
  const bool has_both = settings().meets("tests=mkdir,rmdir") &&
                        settings().meets("tests=create,stat,open,list,rename,unlink");
  require_room_per_worker({static_cast<double>(entries_ * content_bytes_),
                           static_cast<double>((has_both ? 2 : 1) * (entries_ + 1))},
                          "--files or --size");
}

void EntrySet::start_afresh() {
  scratch_->renew();
  files_ = directories_ = {};
}

void EntrySet::prepare(const Trial& trial) {
  const Operation operation = meta_operation(trial);
  const Stock& stock = stock_for(operation);
  // A timed create may have stopped short of the size that a search chose.
  const auto is_short = [&](const auto& host) {
    return std::ranges::min(host.second.entries()) < entries_;
  };
  const bool must_be_whole = only_looks(operation) && setup().working_set > 0;
  scratch_->make();
  if ((makes_entries(operation) && !stock.counts.empty()) ||
      (operation == MetaJob::RENAME && stock.renamed) ||
      (must_be_whole && std::ranges::any_of(stock.counts, is_short))) {
    start_afresh();
  }
  if (only_looks(operation) && files_.counts.empty())
    perform_untimed(trial.preparation("create", "making files to test"));
}

void EntrySet::warm(const Trial& trial) {
  if (only_looks(meta_operation(trial)))
    perform_untimed(trial.preparation(trial.test(), "warming the cache"));
}

ServerFiles EntrySet::files_on_server(const Trial& trial) const {
  return only_looks(meta_operation(trial)) ? ServerFiles{.scratches = scratch_->names()}
                                           : ServerFiles();
}

// Subdirectories lie apart from the files, so that a listing meets only files.
std::string EntrySet::directory_of(Operation operation, int thread) const {
  return fmt::format("{}{}.{}", kOwnPrefix,
                     acts_on_directories(operation) ? "directories" : "files",
                     settings().text("directory") == "shared" ? 0 : thread);
}

TrialData EntrySet::data_of(const Trial& trial) const {
  constexpr uint64_t kFilesToDrawFrom = 2000;
  if (meta_operation(trial) != MetaJob::OPEN || content_bytes_ == 0) return {};
  TrialData data{.reads =
                     settings().text("cache") != "warm" || !setup().target_kind().has_client_cache};
  for (const auto& [host, counts] : files_.counts) {
    TrialData::Part& part = data.hosts[host];
    part.query.mutable_tree()->set_target(setup().clients[host].target);
    part.query.mutable_tree()->set_scratch(scratch_->of(host));
    part.query.add_sizes(content_bytes_);
    const uint64_t stride = 1 + (entries_ * setup().workers() / kFilesToDrawFrom);
    for (int thread = 0; thread < counts.entries_size(); ++thread) {
      const uint64_t count = counts.entries(thread);
      part.bytes += static_cast<double>(count * content_bytes_);
      EntryName name(files_.renamed ? 'r' : 'f', (host * kMaxThreads) + thread);
      for (uint64_t index = 0; index < count; index += std::max(stride, count / kFilesToDrawFrom))
        part.query.add_paths(directory_of(MetaJob::OPEN, thread) + "/" + name.at(index));
    }
  }
  return data;
}

void EntrySet::evict(Operation operation) {
  std::map<size_t, std::string> scratches;
  bool holds_contents = files_.opened;
  for (size_t place = 0; place < owners_.size(); ++place) {
    const size_t owner = owners_[taken_[place]].host;
    scratches[owners_[place].host] = scratch_->of(owner);
    holds_contents |= session().welcome(owners_[place].host).machine_id() ==
                      session().welcome(owner).machine_id();
  }
  // Evicting a file opens it, which warms its name and its attributes.
  const bool contents = holds_contents && operation == MetaJob::OPEN && content_bytes_ > 0;
  evict_on_clients(session(), survey(), scratches, settings().flag("drop-caches"), !contents);
}

std::map<size_t, MetaJob> EntrySet::jobs_for(Operation operation, Nanos duration) {
  const Stock& stock = stock_for(operation);
  const bool unbounded = makes_entries(operation) && duration > 0ns && !settings().given("files") &&
                         setup().working_set == 0;
  std::map<size_t, MetaJob> jobs;
  for (size_t place = 0; place < owners_.size(); ++place) {
    const Client& client = setup().clients[owners_[place].host];
    const size_t owner = owners_[taken_[place]].host;
    MetaJob& job = jobs[client.host];
    job.set_operation(operation);
    job.set_target(client.target);
    job.set_scratch(scratch_->of(owner));
    job.set_populate(stock.counts.empty() && !makes_entries(operation));
    job.set_renamed(stock.renamed);
    job.set_content_bytes(content_bytes_);
    job.set_seed(random_word());
    job.set_flush(!settings().flag("no-flush"));
    const auto held = stock.counts.find(owner);
    for (int thread = 0; std::cmp_less(thread, client.threads); ++thread) {
      pb::MetaWorker& worker = *job.add_workers();
      worker.set_id((owner * kMaxThreads) + thread);
      worker.set_directory(directory_of(operation, thread));
      worker.set_entries(unbounded ? kMaxMetaEntries : entries_);
      if (held != stock.counts.end() && thread < held->second.entries_size())
        worker.set_entries(held->second.entries(thread));
    }
  }
  return jobs;
}

GroupRecord EntrySet::perform(const Trial& trial, Group& group) {
  const Operation operation = meta_operation(trial);
  const bool is_cold = only_looks(operation) && trial.role != Role::kUnmeasured &&
                       settings().text("cache") != "warm";
  owners_.clear();
  // A host can take another's place only if it has as many workers.
  for (const size_t host : live_hosts()) owners_.push_back({host, setup().clients[host].threads});
  taken_ = choose_writers(session(), survey(), owners_, is_cold);
  // After a remount, evicting would only bring names back.
  if (is_cold && (!settings().flag("remount") || settings().flag("drop-caches"))) evict(operation);
  // A second pass would find the files in the client's cache, and hide the edge of the server's.
  if (trial.role == Role::kProbe && trial.working_set > 0 && trial.ops_per_s == 0.0 &&
      trial.duration < 1s)
    group.duration = 0ns;
  std::map<size_t, MetaJob> jobs = jobs_for(operation, group.duration);
  if (trial.part > 0)
    keep_a_share(jobs, static_cast<double>(trial.part) / static_cast<double>(setup().working_set),
                 1);
  GroupRecord record = run_jobs(trial, group, jobs, 0);
  Stock& stock = stock_for(operation);
  for (const HostRecord& host : record.hosts) {
    if (jobs.contains(host.host) && !only_looks(operation))
      stock.counts[host.host] = unpack<pb::MetaDetail>(host.record.detail());
  }
  stock.renamed |= operation == MetaJob::RENAME;
  stock.opened |= operation == MetaJob::OPEN;
  if (operation == MetaJob::UNLINK || operation == MetaJob::RMDIR) stock = {};
  return record;
}

FileWork EntrySet::work(const Trial& trial, const GroupRecord& record) const {
  const Operation operation = meta_operation(trial);
  const LaneTotals done = totals_of(record);
  FileWork work{.is_brief_by_design = true, .offered_ops_per_s = offered_ops_per_s()};
  if (!only_looks(operation)) {
    work.changes = done.ops;
    work.written_bytes = done.bytes;
    work.unflushed = settings().flag("no-flush");
    // Changes are counted as they reach memory, whose rate says little of the storage's.
    work.needs_whole_phase = true;
    work.follows_storage = false;
    return work;
  }
  (operation == MetaJob::LIST ? work.listed : work.lookups) = done.ops;
  work.read_bytes = done.bytes;
  work.scattered_reads = done.bytes > 0 ? done.ops : 0;
  const bool is_repeated = trial.duration.value_or(duration_of(trial.test())) > 0ns;
  work.cold_remedy = is_repeated ? Remedy("one-pass") : Remedy("other-holders");
  describe_caches(work, is_repeated);
  return work;
}

Figures EntrySet::figures(const Trial& trial, Judge& judge) {
  pb::Measurement figure = judge.figure();
  double entries = 0;
  for (const HostRecord& host : judge.record.hosts) {
    if (session().hosts()[host.host].observes) continue;
    const auto detail = unpack<pb::MetaDetail>(host.record.detail());
    for (const uint64_t count : detail.entries()) entries += static_cast<double>(count);
  }
  (*figure.mutable_evidence())["entries"] = entries;
  if (content_bytes_ > 0 && !acts_on_directories(meta_operation(trial)))
    figure.set_working_set(entries * static_cast<double>(content_bytes_));
  describe_readers(figure, session(), owners_, taken_);
  judge.weigh_source(figure);
  judge.weigh_rate(figure);
  return {figure};
}

}  // namespace lockstep
