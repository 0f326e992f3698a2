#include "controller/storage/disk_setup.h"

#include <fmt/format.h>

#include "common/random.h"
#include "common/target.h"
#include "controller/model/common_options.h"
#include "controller/model/shapes.h"
#include "controller/storage/conduct.h"
#include "controller/storage/disk_shape.h"
#include "controller/storage/load.h"

namespace lockstep {
namespace {

// The enums in file_job.proto follow the order of their options' choices.
template <typename Enum>
Enum enum_of_choice(const std::string& choice, const std::vector<std::string>& choices) {
  return static_cast<Enum>(std::ranges::find(choices, choice) - choices.begin());
}

pb::FileJob::Durability read_durability(const Settings& point) {
  using Job = pb::FileJob;
  if (point.has("fsync-every") && point.has("fdatasync-every")) {
    throw bad_input("--fsync-every and --fdatasync-every both say when to flush; give one");
  }
  Job::Durability durability;
  durability.set_flush(!point.flag("no-flush"));
  if (point.flag("dsync")) durability.set_sync_open(Job::DATA_SYNC);
  if (point.flag("sync")) durability.set_sync_open(Job::FULL_SYNC);
  durability.set_flush_every(point.number("fsync-every") + point.number("fdatasync-every"));
  durability.set_data_only(point.has("fdatasync-every"));
  durability.set_flush_lane(durability.flush_every() > 0);
  durability.set_close_on_clock(point.flag("close"));
  durability.set_msync(enum_of_choice<Job::Msync>(point.text("msync"), {"none", "async", "sync"}));
  return durability;
}

pb::FileJob read_disk_job(const Settings& point) {
  pb::FileJob job;
  read_shape(point, job);
  read_conduct(point, job);
  pb::FileJob::Source& source = *job.mutable_source();
  source.set_seed(point.has("seed") ? point.number("seed") : random_word() >> 32);
  source.set_stride(point.number("stride"));
  source.set_read_percent(std::lround(point.percent("read-percent")));
  job.mutable_engine()->set_name(point.text("engine"));
  job.mutable_engine()->set_depth(point.number("depth"));
  job.mutable_engine()->set_direct(point.flag("direct"));
  job.mutable_data()->set_verify(point.flag("verify"));
  job.mutable_data()->set_compressible_percent(std::lround(point.percent("compressible")));
  *job.mutable_durability() = read_durability(point);
  job.mutable_files()->set_drop_caches(point.flag("drop-caches"));
  job.mutable_files()->set_lock(
      enum_of_choice<pb::FileJob::Lock>(point.text("lock"), {"none", "file", "record"}));
  for (const uint64_t cpu : point.numbers("cpus")) job.mutable_placement()->add_cpus(cpu);
  for (const uint64_t node : point.numbers("numa-nodes")) {
    job.mutable_placement()->add_numa_nodes(node);
  }
  job.mutable_asides()->set_purge_cpu_cache(point.flag("purge-cpu-cache"));
  return job;
}

std::optional<std::string> why_engine_cannot(const DiskSetup& setup) {
  const pb::FileJob& job = setup.job;
  const EngineAbilities& engine = setup.engine();

  const auto pair = [&](std::string_view option, std::string_view why) {
    return fmt::format("the {} engine cannot work with {}: {}", engine.name, option, why);
  };
  if (job.engine().depth() > 1 && !engine.queues) {
    return pair(fmt::format("--depth {}", job.engine().depth()),
                "it does one operation at a time; use --engine uring, libaio or posixaio");
  }
  if (job.engine().depth() > 1 && files_per_worker(job) > 1 && !engine.queues_across_files) {
    return pair("--depth and --files-per-worker together",
                "its queue serves one file; use --engine uring, libaio or posixaio, on a mount");
  }
  if (kind_of(setup.clients[0].target).is_url() &&
      (setup.settings.given("engine") || setup.settings.flag("remount") ||
       job.files().lock() != pb::FileJob::NO_LOCK)) {
    return "an nfs:// target has no --engine, --lock or --remount; drop it, or mount the export";
  }
  if (job.engine().direct() && engine.always_cached) {
    return pair("--direct", "it always goes through a cache; use --engine psync or uring");
  }
  if (engine.maps && job.durability().sync_open() != pb::FileJob::NO_SYNC) {
    return pair("--sync or --dsync", "they act only on write calls; use --msync sync");
  }
  if (!engine.maps && job.durability().msync() != pb::FileJob::NO_MSYNC) {
    return pair("--msync", "it maps nothing; use --engine mmap");
  }
  if (!engine.moves_data && (job.data().verify() || setup.settings.has("keep") ||
                             setup.has_test("cachesize") || setup.auto_size())) {
    return pair("--verify, --keep, --size auto or cachesize",
                "it moves no data; use another engine");
  }
  return std::nullopt;
}

std::optional<std::string> why_shapes_cannot(const DiskSetup& setup) {
  const Settings& settings = setup.settings;
  const uint64_t files = files_per_worker(setup.job);
  if (files > 1 && settings.flag("shared-file")) {
    return "--files-per-worker cannot work with --shared-file, which is one file; drop one";
  }
  if (files * std::ranges::max(setup.clients, {}, &DiskClient::threads).threads >
      kMaxFilesPerAgent) {
    return fmt::format(
        "an agent holds at most {} files open; lower --files-per-worker or "
        "--threads, or use 'lockstep files'",
        kMaxFilesPerAgent);
  }
  const bool searches = settings.has("latency-limit");
  if (setup.job.asides().think_ns() > 0 && !settings.has("file") &&
      (settings.has("rate") || settings.has("total-rate") || searches)) {
    return "--think and a rate both set the pace; give one";
  }
  if (searches && (is_limited(setup.job.source()) || setup.has_test("cachesize"))) {
    return "--latency-limit runs each load for a time; drop --io-size, --ops and cachesize";
  }
  if (setup.auto_size() && is_limited(setup.job.source())) {
    return "--size auto times one pass; drop --io-size and --ops, or give a size";
  }
  for (const std::string& name : settings.values("tests")) {
    if (auto reason = why_shape_cannot(setup.job, disk_test(name))) return reason;
  }
  return std::nullopt;
}

std::optional<std::string> why_layout_cannot(const DiskSetup& setup) {
  const Settings& settings = setup.settings;
  if (settings.flag("interleave") && (!settings.flag("shared-file") || setup.engine().maps ||
                                      setup.has_test("copy") || setup.has_test("cachesize"))) {
    return "--interleave lays out one file; give --shared-file, and no mmap, copy or cachesize";
  }
  if (!settings.has("wear-out")) return std::nullopt;
  for (const char* name :
       {"duration", "until-steady", "warmup", "rate", "total-rate", "latency-limit", "saturate",
        "beyond-cache", "io-size", "ops", "files-per-worker", "each-worker", "start-delay"}) {
    if (!settings.given(name) || settings.text(name) == "false") continue;
    return fmt::format("--wear-out decides how the write runs; drop --{}", name);
  }
  if (!disk_test(settings.text("tests")).creates || setup.auto_size() || setup.engine().maps ||
      !setup.job.source().sizes().empty()) {
    return "--wear-out counts the blocks of a write; put that test first, with one --block, and no "
           "mmap or --size auto";
  }
  return std::nullopt;
}

}  // namespace

uint64_t DiskSetup::workers() const {
  uint64_t count = 0;
  for (const DiskClient& client : clients) count += client.threads;
  return count;
}

bool DiskSetup::has_test(const std::string& name) const {
  return std::ranges::count(settings.values("tests"), name) > 0;
}

double DiskSetup::space_per_worker() const {
  if (!uses_files()) return 0;
  return static_cast<double>(size()) * (has_test("copy") ? 2 : 1);
}

void DiskSetup::resize(uint64_t worker_bytes) {
  constexpr uint64_t kDirectAlignment = 4 * kKiB;
  const uint64_t asked_block = largest_size(parse_size_mix(settings.text("block")));
  uint64_t bytes = worker_bytes / files_per_worker(job);
  // Direct I/O cannot move the few bytes of an unaligned tail.
  if (job.engine().direct() && bytes > kDirectAlignment && bytes % asked_block != 0) {
    bytes -= bytes % kDirectAlignment;
  }
  if (!settings.given("block")) {
    job.mutable_source()->set_block(std::clamp<uint64_t>(bytes, 1, asked_block));
  }
  if (settings.flag("interleave")) job.mutable_files()->set_step(block() * workers());
  if ((settings.flag("interleave") || settings.has("wear-out")) && bytes > block()) {
    bytes -= bytes % block();
  }
  job.mutable_files()->set_size(bytes);
}

Params DiskSetup::params() const {
  Params params;
  params.set("size", size()).set("block", block());
  if (settings.has("wear-out")) {
    params.set("size", std::string("timed"))
        .set("wear_out_s", to_seconds(settings.duration("wear-out")));
  }
  add_shape_params(params, settings);
  add_given_params(params, settings, conduct_options());
  add_load_params(params, settings);
  add_client_params(params, clients);
  params.set("engine", job.engine().name())
      .set("depth", uint64_t{job.engine().depth()})
      .set("cache", settings.text("cache"))
      .set_flag("direct", job.engine().direct());
  if (!target_label.empty()) params.set("target", target_label);
  if (settings.has("duration")) params.set("duration_s", to_seconds(settings.duration("duration")));
  if (has_test("strideread")) params.set("stride", job.source().stride());
  if (has_test("mixed")) params.set("read_percent", uint64_t{job.source().read_percent()});
  if (const uint64_t every = job.durability().flush_every(); every > 0) {
    params.set(job.durability().data_only() ? "fdatasync_every" : "fsync_every", every);
  }
  if (settings.has("compressible")) params.set("compressible", settings.percent("compressible"));
  for (const char* name :
       {"no-flush", "no-stonewall", "until-steady", "sync", "dsync", "close", "verify",
        "shared-file", "interleave", "purge-cpu-cache", "drop-caches"}) {
    if (settings.flag(name)) params.set_flag(param_key(name), true);
  }
  for (const char* name : {"rate", "lock", "msync", "cpus", "numa-nodes"}) {
    if (settings.given(name)) params.set(param_key(name), join(settings.values(name), ","));
  }
  return params;
}

void add_client_params(Params& params, const std::vector<DiskClient>& clients) {
  const auto [least, most] = std::ranges::minmax(clients, {}, &DiskClient::threads);
  params.set("threads", most.threads).set("clients", clients.size());
  if (least.threads < most.threads) params.set("fewest_threads", least.threads);
}

std::vector<DiskClient> disk_clients(const Settings& point, const std::string& target,
                                     const std::vector<HostSpec>& hosts, bool own_threads) {
  std::vector<DiskClient> clients;
  for (size_t host = 0; host < client_count(point, hosts.size()); ++host) {
    const HostSpec& spec = hosts[host];
    const uint64_t threads = point.number("threads");
    clients.push_back({.host = host,
                       .target = spec.directory.empty() ? target : spec.directory,
                       .threads = own_threads ? spec.threads.value_or(threads) : threads});
  }
  return clients;
}

DiskSetup read_disk_setup(const Settings& point, const std::string& target,
                          const std::vector<HostSpec>& hosts, bool own_threads) {
  check_load(point);
  DiskSetup setup{.settings = point,
                  .clients = disk_clients(point, target, hosts, own_threads),
                  .job = read_disk_job(point)};
  if (kind_of(setup.clients[0].target).is_url()) setup.job.mutable_engine()->set_name("libnfs");
  if (point.has("total-size")) {
    setup.resize(point.number("total-size") / setup.workers());
  } else {
    const uint64_t least = setup.block() * files_per_worker(setup.job);
    setup.resize(setup.auto_size() ? std::max(16 * kMiB, least) : point.number("size"));
  }
  return setup;
}

std::optional<std::string> why_impossible(const DiskSetup& setup) {
  const pb::FileJob& job = setup.job;
  if (job.source().block() > job.files().size()) {
    return fmt::format(
        "the block ({}) is larger than a worker's file ({}); lower --block or raise "
        "the size",
        format_bytes(static_cast<double>(job.source().block())),
        format_bytes(static_cast<double>(job.files().size())));
  }
  if (job.engine().depth() > 1 && setup.has_test("copy")) {
    return "copy cannot work with --depth: like dd, it moves one block at a time; drop --depth";
  }
  if (setup.has_test("cachesize") && (job.engine().direct() || setup.settings.has("keep"))) {
    return "cachesize cannot work with --direct or --keep; run it by itself";
  }
  if (job.files().lock() == pb::FileJob::FILE_LOCK && setup.settings.flag("shared-file")) {
    return "--lock file cannot work with --shared-file: one worker would run at a time; use --lock "
           "record";
  }
  if (setup.settings.has("keep") && setup.settings.flag("shared-file")) {
    return "--keep cannot work with --shared-file: only private files are kept; drop one";
  }
  if (!job.placement().cpus().empty() && !job.placement().numa_nodes().empty()) {
    return "--cpus already decides the NUMA node; drop --numa-nodes";
  }
  if (auto reason = why_layout_cannot(setup)) return reason;
  if (auto reason = why_shapes_cannot(setup)) return reason;
  return why_engine_cannot(setup);
}

}  // namespace lockstep
