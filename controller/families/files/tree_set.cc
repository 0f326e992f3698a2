#include "controller/families/files/tree_set.h"
#include <fmt/format.h>
#include <cmath>
#include "common/limits.h"
#include "common/operation_kind.h"
#include "common/random.h"
#include "controller/families/files/files_options.h"
#include "controller/model/shapes.h"
#include "controller/search/accelerators.h"
#include "controller/storage/object_rules.h"
#include "controller/storage/wear_out.h"

namespace lockstep {
namespace {

using pb::TreeJob;

// For a mix, which has no end of its own.
constexpr Nanos kUsualMixTime = 10s;

bool changes_the_tree(TreeJob::Operation test) {
  return test == TreeJob::WRITE || test == TreeJob::DELETE || test == TreeJob::MIX;
}

std::string mix_in_words(const std::vector<pb::WeightedSize>& sizes) {
  std::vector<std::string> pieces;
  for (const pb::WeightedSize& size : sizes) {
    uint64_t number = size.bytes();
    size_t unit = 0;
    for (; number > 0 && number % kKiB == 0 && unit < 4; ++unit) number /= kKiB;
    pieces.push_back(
        fmt::format("{}{}:{}", number, std::array{"", "k", "m", "g", "t"}.at(unit), size.weight()));
  }
  return join(pieces, "+");
}

}  // namespace

TreeSet::TreeSet(Setup own)
    : FileSet("files", std::move(own)),
      sizes_(parse_size_mix(settings().text("size"))),
      mean_bytes_(mean_size(sizes_)),
      files_(settings().number("files")),
      most_files_(settings().given("files") ? files_ : kMaxTreeFiles) {
  const Settings& point = settings();
  const auto refuse_if = [](bool cannot, const std::string& why) {
    if (cannot) throw bad_input(why);
  };
  if (setup().working_set > 0) {
    most_files_ = files_ = static_cast<uint64_t>(
        std::clamp<double>(static_cast<double>(setup().working_set) /
                               static_cast<double>(setup().workers()) / std::max(mean_bytes_, 1.0),
                           1, kMaxTreeFiles));
  }
  if (point.has("skew")) parse_skew(point.text("skew"));
  parse_operation_mix(point.text("mix"));
  if (setup().target_kind().holds_objects) check_for_objects();
  for (const std::string test : {"write", "delete", "mix"}) {
    refuse_if(is_existing() && has_test(test),
              fmt::format("--existing changes nothing, so it has no {} test; give --tests read, "
                          "stat, find or train",
                          test));
  }
  refuse_if(point.given("mix") && !has_test("mix"),
            "no chosen test uses --mix; add mix to --tests, or drop it");
  const auto is_unaligned = [](const pb::WeightedSize& size) {
    return size.bytes() % (4 * kKiB) != 0;
  };
  refuse_if(point.flag("direct") && (point.number("block") % (4 * kKiB) != 0 ||
                                     std::ranges::any_of(sizes_, is_unaligned)),
            "direct I/O moves whole pages; give --size and --block in multiples of 4k");
  refuse_if(point.flag("drop-caches") && !setup().target_kind().has_client_cache,
            "this target has no cache on the client; drop --drop-caches");
  refuse_if(has_test("train") && mean_bytes_ == 0,
            "train needs files with samples in them; raise --size");
  for (const std::string name : {"rate", "total-rate"}) {
    refuse_if(point.has(name) && has_test("find"),
              "find lists each directory once; drop --" + name);
    refuse_if(point.has(name) && has_test("train"),
              "in train, --compute sets the pace; drop --" + name);
    refuse_if(point.rate(name).bytes_per_s > 0 && (mean_bytes_ == 0 || has_test("mix")),
              fmt::format("this test counts operations, not bytes; give --{} as in 500iops", name));
  }
  const uint64_t hosts = setup().clients.size();
  const uint64_t readers = (accelerators() + hosts - 1) / hosts *
                           std::ranges::max(setup().clients, {}, &Client::threads).threads;
  refuse_if(
      readers > kMaxThreads,
      fmt::format(
          "a host would have {} readers, over the limit of {}; lower --accelerators or add hosts",
          readers, kMaxThreads));
}

void TreeSet::check_for_objects() const {
  if (!is_existing()) require_sound_parts(largest_size(sizes_), settings().number("block"));
  const std::vector<double> weights = parse_operation_mix(settings().text("mix"));
  using enum OperationKind;
  for (const OperationKind kind :
       {kRandomRead, kRandomWrite, kAccess, kChmod, kRename, kMkdir, kRmdir}) {
    if (weights[static_cast<size_t>(kind)] == 0) continue;
    throw bad_input(
        fmt::format("{} has no meaning in a mix of whole objects; choose among read, write, stat, "
                    "list, create and unlink",
                    lane_of(kind)));
  }
}

ObjectBill TreeSet::bill(const std::string& test) const {
  constexpr double kKeysInAPage = 1000;
  // Nobody has counted a user's objects yet.
  if (is_existing()) return {.requests = 1, .is_open_ended = true};
  const auto files = static_cast<double>(files_ * setup().workers());
  const double parts = std::ceil(mean_bytes_ / static_cast<double>(settings().number("block")));
  if (test == "write")
    return {.requests = files * (parts > 1 ? parts + 2 : 1), .written_bytes = files * mean_bytes_};
  return {.requests = test == "find" ? std::ceil(files / kKeysInAPage) : files,
          .read_bytes = test == "read" || test == "train" ? files * mean_bytes_ : 0};
}

std::vector<std::string> TreeSet::tests() const {
  if (settings().given("tests")) return settings().values("tests");
  if (settings().given("mix")) return {"mix"};
  if (is_existing()) return {"read"};
  return settings().has("keep") ? std::vector<std::string>{"write", "read"}
                                : settings().values("tests");
}

PlannedTest TreeSet::planned(const std::string& test) const {
  const bool moves_bytes =
      (test == "write" || test == "read" || test == "train") && mean_bytes_ > 0;
  return {"files." + test, moves_bytes ? Unit::kBytesPerSecond : Unit::kOpsPerSecond};
}

Params TreeSet::params() const {
  Params params = FileSet::params();
  if (accelerators() > 0) params.set("accelerators", accelerators());
  if (has_test("mix")) params.set("mix", join(split_words(lower_case(settings().text("mix"))), ""));
  if (is_existing()) return params;
  const bool is_counted =
      settings().given("files") || setup().working_set > 0 || !writes_for_a_time();
  if (has_adopted_ || (is_counted && !settings().has("wear-out") && !setup().is_sized_by_cache))
    params.set("files", files_);
  return sizes_.size() == 1 ? params.set("size", sizes_[0].bytes())
                            : params.set("size", mix_in_words(sizes_));
}

SetFacts TreeSet::facts() const {
  SetFacts facts = FileSet::facts();
  const auto workers = static_cast<double>(facts.workers);
  facts.operation_bytes = mean_bytes_;
  if (settings().given("files"))
    facts.given_bytes = static_cast<uint64_t>(static_cast<double>(settings().number("files")) *
                                              mean_bytes_ * workers);
  if (!is_existing())
    facts.space_bytes = space_per_file().bytes * static_cast<double>(files_) * workers;
  if ((has_test("read") || has_test("train")) && mean_bytes_ > 0) facts.cold_read = "read";
  if (!is_open() || mean_bytes_ == 0) return facts;
  // Every reader needs a thread, and each accelerator a file that no other is reading.
  uint64_t each = UINT64_MAX;
  for (const auto& [host, job] : jobs_)
    each = std::min({each, kMaxThreads / setup().clients[host].threads, files_in(job, host)});
  facts.most_accelerators = jobs_.empty() ? 0 : std::max<uint64_t>(each, 1) * jobs_.size();
  for (const auto& [host, part] : parts_)
    facts.most_bytes += static_cast<uint64_t>(static_cast<double>(part.second) * mean_bytes_);
  if (!is_existing())
    facts.most_bytes =
        most_bytes({space_per_file().bytes / mean_bytes_, space_per_file().inodes / mean_bytes_});
  return facts;
}

bool TreeSet::is_size_open() const {
  return leaves_size_open() && mean_bytes_ > 0 &&
         (has_test("write") || has_test("read") || has_test("train") || has_test("mix"));
}

Nanos TreeSet::duration_of(const std::string& test) const {
  if (test == "find") return 0ns;
  if (test == "write" && settings().has("wear-out")) return settings().duration("wear-out");
  const Nanos given = FileSet::duration_of(test);
  return given > 0ns       ? given
         : test == "mix"   ? kUsualMixTime
         : test == "train" ? kUsualTrainingTime
                           : 0ns;
}

uint64_t TreeSet::accelerators(uint64_t searched) const {
  if (searched > 0) return searched;
  return settings().text("accelerators") == "each-host" ? setup().clients.size()
                                                        : settings().number("accelerators");
}

// With no accelerators to wait for, training reads as fast as it can.
TreeSet::Operation TreeSet::operation_of(const Trial& trial) const {
  if (trial.test() == "train" && accelerators(trial.accelerators) == 0) return TreeJob::READ;
  return static_cast<Operation>(std::ranges::find(files_test_names(), trial.test()) -
                                files_test_names().begin());
}

void TreeSet::prepare(const Trial& trial) {
  if (is_existing()) return;
  if (!begun_ && scratch_->is_kept() && tests()[0] != "write") adopt_kept();
  scratch_->make();
  if (trial.test() == "write") {
    begin_anew(trial.duration.value_or(duration_of("write")) > 0ns && writes_for_a_time()
                   ? most_files_
                   : files_);
    return;
  }
  // A timed write may have stopped short of the size that a search chose.
  if (!stocks_.empty() && (setup().working_set == 0 || !raise_to(files_))) return;
  if (stocks_.empty()) begin_anew(files_);
  perform_untimed(trial.preparation("write", "writing files to test"));
}

void TreeSet::warm(const Trial& trial) {
  const std::string& test = trial.test();
  if (test != "write" && test != "delete")
    perform_untimed(
        trial.preparation(test == "stat" || test == "find" ? test : "read", "warming the cache"));
}

ServerFiles TreeSet::files_on_server(const Trial& trial) const {
  if (is_existing()) return {.whole_tree = true};
  return trial.test() == "delete" ? ServerFiles() : ServerFiles{.scratches = scratch_->names()};
}

TreeJob TreeSet::common_job(const Trial& trial, Nanos duration) const {
  const Settings& point = settings();
  const Operation test = operation_of(trial);
  const bool cold = point.text("cache") != "warm" && !point.flag("direct");
  const bool looks = test != TreeJob::WRITE && test != TreeJob::DELETE;
  TreeJob job;
  job.set_operation(test);
  job.set_block(point.number("block"));
  job.set_direct(point.flag("direct") && test != TreeJob::FIND);
  job.set_verify(point.flag("verify"));
  job.set_flush(!point.flag("no-flush"));
  job.set_write_behind(test == TreeJob::WRITE && job.flush() && !job.direct() &&
                       survey().all_of(&pb::TargetFacts::pages_go_to_device));
  if (trial.role == Role::kUnmeasured && duration == 0ns) {
    job.set_in_order(true);
    // What is checked, or is to warm the server, must not come from this host's cache.
    job.set_evict_first(job.verify() || point.text("cache") == "server");
    return job;
  }
  job.set_drop_caches(looks && point.flag("drop-caches"));
  // Opening each file to evict it would bring back the inodes that those two drop.
  job.set_evict_first(cold && looks && !job.drop_caches() && !point.flag("remount"));
  job.set_evict_after(cold && looks && (duration > 0ns || point.has("skew")));
  // A page can be evicted only once it is written, and a limit must not bound memory's latency.
  const bool needs_flushes = test == TreeJob::MIX ? cold : point.has("latency-limit");
  job.set_flush_each(point.flag("fsync") || (needs_flushes && job.flush()));
  job.set_in_order(point.text("order") == "listed");
  if (point.has("skew")) *job.mutable_skew() = parse_skew(point.text("skew"));
  if (test == TreeJob::MIX) {
    for (const double weight : parse_operation_mix(point.text("mix"))) job.add_weights(weight);
  }
  return job;
}

TreeSet::TreeJobs TreeSet::jobs_for(const Trial& trial, Nanos duration) {
  const TreeJob common = common_job(trial, duration);
  owners_.clear();
  double all_bytes = 0;
  for (const size_t host : live_hosts()) {
    if (stocks_.contains(host) || parts_.contains(host)) owners_.push_back({host});
    all_bytes += static_cast<double>(files_of(host)) * mean_bytes_;
  }
  taken_ = choose_writers(session(), survey(), owners_,
                          !changes_the_tree(common.operation()) && !is_existing() &&
                              settings().text("cache") != "warm");
  // A user's tree cannot be made smaller, so a search uses a part of it.
  const auto part =
      static_cast<double>(trial.part > 0 || !is_existing() ? trial.part : setup().working_set);
  TreeJobs jobs;
  for (size_t place = 0; place < owners_.size(); ++place) {
    const size_t host = owners_[place].host;
    const size_t owner = owners_[taken_[place]].host;
    if (files_of(owner) == 0) continue;
    TreeJob& job = jobs[host] = common;
    job.set_target(setup().clients[host].target);
    job.set_seed(random_word());
    if (part > 0)
      job.set_most_files(static_cast<uint64_t>(
          std::ceil(static_cast<double>(files_of(owner)) * part / all_bytes)));
    if (is_existing()) {
      *job.mutable_existing() = parts_.at(host).first;
    } else {
      job.set_scratch(scratch_->of(owner));
      *job.mutable_stock() = stocks_.at(owner);
      const bool goes_on = std::ranges::any_of(job.stock().shares(),
                                               [](const auto& share) { return share.made() > 0; });
      job.set_replace(scratch_->is_kept() && !goes_on);
      job.set_listed_elsewhere(job.stock().per_directory() == 0 && jobs.size() > 1);
    }
    job.set_workers(std::min(setup().clients[host].threads, files_in(job, host)));
  }
  if (jobs.empty())
    throw failure(fmt::format(
        "there is no whole file for files.{}; raise --duration, or lower --size", trial.test()));
  return jobs;
}

void TreeSet::share_out_accelerators(uint64_t count) {
  size_t hosts_left = jobs_.size();
  for (auto& [host, job] : jobs_) {
    const uint64_t own = (count + hosts_left - 1) / hosts_left;
    const uint64_t readers = setup().clients[host].threads;
    count -= own;
    --hosts_left;
    job.set_workers(std::min(own * readers, std::max(own, files_in(job, host))));
    TreeJob::Training& training = *job.mutable_training();
    training.set_samples_per_step(own * settings().number("batch"));
    training.set_step_ns(settings().duration("compute").count());
    training.set_samples_per_file(settings().number("samples-per-file"));
    training.set_steps_ahead((readers * settings().number("prefetch")) + 1);
  }
  std::erase_if(jobs_, [](const auto& host) { return host.second.workers() == 0; });
}

GroupRecord TreeSet::run_tree_jobs(const Trial& trial, Group& group) {
  const Operation test = operation_of(trial);
  if (test == TreeJob::DELETE || test == TreeJob::MIX) ask_labels(pb::TreeLabel::REMOVE);
  for (auto& [host, stock] : stocks_)
    stock.set_rewritten(stock.rewritten() || test == TreeJob::MIX);
  jobs_ = jobs_for(trial, group.duration);
  if (test == TreeJob::TRAIN) share_out_accelerators(accelerators(trial.accelerators));
  const double mean_bytes = std::max(std::round(mean_bytes_), 1.0);
  // The mean size of a user's files is only an estimate.
  const bool by_bytes =
      is_existing() && test == TreeJob::READ &&
      settings().rate("rate").bytes_per_s + settings().rate("total-rate").bytes_per_s > 0;
  for (auto& [host, job] : jobs_)
    job.set_paced_bytes(by_bytes ? static_cast<uint64_t>(mean_bytes) : 0);
  GroupRecord record = run_jobs(trial, group, jobs_, mean_bytes);
  if (test == TreeJob::DELETE) stocks_.clear();
  if (test == TreeJob::WRITE) note_written(record);
  if (test == TreeJob::WRITE || test == TreeJob::MIX) ask_labels(pb::TreeLabel::WRITE);
  return record;
}

GroupRecord TreeSet::perform(const Trial& trial, Group& group) {
  const bool wears_out = trial.test() == "write" && settings().has("wear-out");
  group.stonewall = group.stonewall && group.duration > 0ns && !wears_out;
  // A listing of half the tree would be no figure.
  if (trial.test() == "find") group.stop_rule = nullptr;
  GroupRecord record = run_tree_jobs(trial, group);
  if (!wears_out || trial.role != Role::kMeasured) return record;

  const uint64_t most = most_operations(record);
  if (most >= most_files_) {
    session().note(
        fmt::format("files.write reached its limit of {} a worker before the wear-out time.",
                    counted(most, "file")));
  }
  if (!raise_to(most)) return record;
  Group rest = group;
  rest.duration = 0ns;
  return join_phases(std::move(record), run_tree_jobs(trial, rest));
}

std::optional<Trial> TreeSet::follow_up(const Trial& trial) {
  const bool is_read_next = trial.next_test == "read" && !settings().has("skew") &&
                            duration_of("read") == 0ns && !settings().has("latency-limit");
  if ((trial.test() != "write" && trial.test() != "mix") || !settings().flag("verify") ||
      is_read_next)
    return std::nullopt;
  return trial.preparation("read", "reading the files back");
}

TrialData TreeSet::data_of(const Trial& trial) const {
  const std::string& test = trial.test();
  const bool is_warm = settings().text("cache") == "warm" && !settings().flag("direct") &&
                       setup().target_kind().has_client_cache;
  TrialData data{.reads = (test == "read" || test == "train" || test == "mix") && !is_warm,
                 .writes = test == "write" || test == "mix"};
  if (setup().target_kind().holds_objects) data.object_bytes = mean_bytes_;
  for (const size_t host : live_hosts()) {
    if (files_of(host) == 0) continue;
    TrialData::Part& part = data.hosts[host];
    part.bytes = static_cast<double>(files_of(host)) * mean_bytes_;
    TreeJob& job = *part.query.mutable_tree();
    job.set_target(setup().clients[host].target);
    if (is_existing()) {
      *job.mutable_existing() = parts_.at(host).first;
    } else {
      job.set_scratch(scratch_->of(host));
      *job.mutable_stock() = stocks_.at(host);
    }
  }
  return data;
}

}  // namespace lockstep
