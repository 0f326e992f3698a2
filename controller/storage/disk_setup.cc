#include "controller/storage/disk_setup.h"

#include <fmt/format.h>

#include "common/nfs_url.h"
#include "common/random.h"
#include "controller/model/common_options.h"

namespace lockstep {
namespace {

// The enums in disk.proto follow the order of their options' choices.
template <typename Enum>
Enum enum_of_choice(const std::string& choice, const std::vector<std::string>& choices) {
  return static_cast<Enum>(std::ranges::find(choices, choice) - choices.begin());
}

pb::DiskJob read_disk_job(const Settings& point) {
  using Job = pb::DiskJob;
  Job job;
  job.set_block(point.number("block"));
  job.set_engine(point.text("engine"));
  job.set_depth(point.number("depth"));
  job.set_direct(point.flag("direct"));
  job.set_flush(!point.flag("no-flush"));
  job.set_seed(point.has("seed") ? point.number("seed") : random_word() >> 32);
  job.set_stride(point.number("stride"));
  job.set_read_percent(std::lround(point.percent("read-percent")));
  job.set_verify(point.flag("verify"));
  job.set_compressible_percent(std::lround(point.percent("compressible")));
  if (point.flag("dsync")) job.set_sync_open(Job::DATA_SYNC);
  if (point.flag("sync")) job.set_sync_open(Job::FULL_SYNC);
  job.set_flush_every(point.number("fsync-every"));
  job.set_close_on_clock(point.flag("close"));
  job.set_lock(enum_of_choice<Job::Lock>(point.text("lock"), {"none", "file", "record"}));
  job.set_msync(enum_of_choice<Job::Msync>(point.text("msync"), {"none", "async", "sync"}));
  for (const uint64_t cpu : point.numbers("cpus")) job.add_cpus(cpu);
  for (const uint64_t node : point.numbers("numa-nodes")) job.add_numa_nodes(node);
  job.set_purge_cpu_cache(point.flag("purge-cpu-cache"));
  job.set_drop_caches(point.flag("drop-caches"));
  return job;
}

std::optional<std::string> why_engine_cannot(const DiskSetup& setup) {
  const pb::DiskJob& job = setup.job;
  const std::string& engine = job.engine();

  const auto pair = [&](std::string_view option, std::string_view why) {
    return fmt::format("the {} engine cannot work with {}: {}", engine, option, why);
  };
  if (job.depth() > 1 && !setup.queues()) {
    return pair(fmt::format("--depth {}", job.depth()),
                "it does one operation at a time; use --engine uring or posixaio");
  }
  if (engine == "libnfs" && (setup.settings.given("engine") || setup.settings.flag("remount") ||
                             job.lock() != pb::DiskJob::NO_LOCK)) {
    return "an nfs:// target has no --engine, --lock or --remount; drop it, or mount the export";
  }
  if (job.direct() && (engine == "mmap" || engine == "stdio")) {
    return pair("--direct", "it always goes through a cache; use --engine psync or uring");
  }
  if (engine == "mmap" && job.sync_open() != pb::DiskJob::NO_SYNC) {
    return pair("--sync or --dsync", "they act only on write calls; use --msync sync");
  }
  if (engine != "mmap" && job.msync() != pb::DiskJob::NO_MSYNC) {
    return pair("--msync", "it maps nothing; use --engine mmap");
  }
  if (!setup.uses_files() && (job.verify() || setup.settings.has("keep") ||
                              setup.has_test("cachesize") || setup.auto_size())) {
    return pair("--verify, --keep, --size auto or cachesize",
                "it moves no data; use another engine");
  }
  return std::nullopt;
}

}  // namespace

uint64_t DiskSetup::workers() const {
  uint64_t count = 0;
  for (const DiskClient& client : clients) count += client.threads;
  return count;
}

bool DiskSetup::queues() const {
  return job.engine() == "uring" || job.engine() == "posixaio" || job.engine() == "libnfs";
}

bool DiskSetup::has_test(const std::string& name) const {
  return std::ranges::count(settings.values("tests"), name) > 0;
}

double DiskSetup::space_per_worker() const {
  if (!uses_files()) return 0;
  return static_cast<double>(job.size()) * (has_test("copy") ? 2 : 1);
}

void DiskSetup::resize(uint64_t size) {
  constexpr uint64_t kDirectAlignment = 4 * kKiB;
  // Direct I/O cannot move the few bytes of an unaligned tail.
  if (job.direct() && size > kDirectAlignment && size % settings.number("block") != 0) {
    size -= size % kDirectAlignment;
  }
  job.set_size(size);
  if (!settings.given("block")) {
    job.set_block(std::clamp<uint64_t>(size, 1, settings.number("block")));
  }
}

Params DiskSetup::params() const {
  Params params;
  params.set("size", job.size()).set("block", job.block());
  add_client_params(params, clients);
  params.set("engine", job.engine())
      .set("depth", uint64_t{job.depth()})
      .set("cache", settings.text("cache"))
      .set_flag("direct", job.direct());
  if (!target_label.empty()) params.set("target", target_label);
  if (settings.has("duration")) params.set("duration_s", to_seconds(settings.duration("duration")));
  if (has_test("strideread")) params.set("stride", job.stride());
  if (has_test("mixed")) params.set("read_percent", uint64_t{job.read_percent()});
  if (job.flush_every() > 0) params.set("fsync_every", job.flush_every());
  if (settings.has("compressible")) params.set("compressible", settings.percent("compressible"));
  const auto key = [](std::string name) {
    std::ranges::replace(name, '-', '_');
    return name;
  };
  for (const char* name : {"no-flush", "no-stonewall", "sync", "dsync", "close", "verify",
                           "shared-file", "purge-cpu-cache", "drop-caches"}) {
    if (settings.flag(name)) params.set_flag(key(name), true);
  }
  for (const char* name : {"rate", "lock", "msync", "cpus", "numa-nodes"}) {
    if (settings.given(name)) params.set(key(name), join(settings.values(name), ","));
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
  DiskSetup setup{.settings = point,
                  .clients = disk_clients(point, target, hosts, own_threads),
                  .job = read_disk_job(point)};
  if (is_nfs_url(setup.clients[0].target)) setup.job.set_engine("libnfs");
  if (point.has("total-size")) {
    setup.resize(point.number("total-size") / setup.workers());
  } else {
    setup.resize(setup.auto_size() ? std::max(16 * kMiB, setup.job.block()) : point.number("size"));
  }
  return setup;
}

std::optional<std::string> why_impossible(const DiskSetup& setup) {
  const pb::DiskJob& job = setup.job;
  if (job.block() > job.size()) {
    return fmt::format(
        "the block ({}) is larger than a worker's file ({}); lower --block or raise "
        "the size",
        format_bytes(static_cast<double>(job.block())),
        format_bytes(static_cast<double>(job.size())));
  }
  if (job.depth() > 1 && setup.has_test("copy")) {
    return "copy cannot work with --depth: like dd, it moves one block at a time; drop --depth";
  }
  if (setup.has_test("cachesize") && (job.direct() || setup.settings.has("keep"))) {
    return "cachesize cannot work with --direct or --keep; run it by itself";
  }
  if (job.lock() == pb::DiskJob::FILE_LOCK && setup.settings.flag("shared-file")) {
    return "--lock file cannot work with --shared-file: one worker would run at a time; use --lock "
           "record";
  }
  if (setup.settings.has("keep") && setup.settings.flag("shared-file")) {
    return "--keep cannot work with --shared-file: only private files are kept; drop one";
  }
  if (!job.cpus().empty() && !job.numa_nodes().empty()) {
    return "--cpus already decides the NUMA node; drop --numa-nodes";
  }
  return why_engine_cannot(setup);
}

}  // namespace lockstep
