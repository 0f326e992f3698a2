#include "controller/families/disk/pass_setup.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "common/engines.h"
#include "common/limits.h"
#include "controller/families/disk/disk_family.h"
#include "controller/families/disk/disk_job.h"
#include "controller/model/common_options.h"

namespace lockstep {
namespace {

constexpr uint64_t kRecordsInVector = 16;
// The most that one agent reports, all workers together.
constexpr uint64_t kTracedOperations = 1 << 18;

// These mean just what they mean to the disk family.
constexpr std::array kDiskOptionsOfPasses = {
    "engine",          "depth",    "direct",       "sync",  "dsync",  "msync",
    "close",           "no-flush", "lock",         "cpus",  "verify", "duplicates",
    "purge-cpu-cache", "rate",     "no-stonewall", "stride"};

std::vector<uint64_t> axis_in_kib(const Settings& settings, const std::string& name) {
  std::vector<uint64_t> sizes = settings.numbers(name);
  for (uint64_t& size : sizes) {
    if (size % kKiB != 0) throw bad_input(fmt::format("--{} is in whole KiB; round it", name));
    size /= kKiB;
  }
  return sizes;
}

std::vector<GridCell> read_cells(const Settings& settings) {
  const GridAxes axes{.file_kib = axis_in_kib(settings, "size"),
                      .record_kib = axis_in_kib(settings, "block"),
                      .workers = settings.numbers("threads"),
                      .splits_size = settings.flag("split-size"),
                      .crosses_over = settings.flag("crossover")};
  if (axes.file_kib.size() * axes.record_kib.size() * axes.workers.size() > kMaxPhases) {
    throw bad_input(fmt::format("the grid has over {} cells, the limit; narrow it", kMaxPhases));
  }
  std::vector<GridCell> cells = grid_cells(axes);
  if (cells.empty())
    throw bad_input("the block is larger than the file; lower it or raise the size");
  return cells;
}

std::vector<FileSpot> read_spots(const Settings& settings, size_t host_count) {
  const uint64_t workers = std::ranges::max(settings.numbers("threads"));
  std::vector<uint64_t> hosts = settings.numbers("target-hosts");
  if (hosts.empty()) hosts.assign(settings.arguments.size(), 1);
  if (settings.arguments.size() < workers || hosts.size() != settings.arguments.size() ||
      std::ranges::max(hosts) > host_count) {
    throw bad_input(fmt::format(
        "each of {} needs a file as its target, and in target-hosts a host from 1 to {}",
        counted(workers, "worker"), host_count));
  }
  std::vector<FileSpot> spots;
  for (size_t worker = 0; worker < workers; ++worker) {
    const std::filesystem::path path = settings.arguments[worker];
    spots.push_back({hosts[worker] - 1, path.parent_path(), path.filename()});
  }
  return spots;
}

}  // namespace

Options pass_options() {
  std::vector<std::string> names;
  for (const DiskPass& pass : disk_passes()) names.emplace_back(pass.name);
  Options options = {
      tests_option(names, "write,rewrite,read,reread"),
      Option::size("size", "Bytes in each worker's file", kMaxFileBytes, kKiB)
          .by_default("512k")
          .swept(),
      Option::size("block", "Bytes a record", 16 * kMiB, kKiB).by_default("4k").swept(),
      threads_option("1"),
      {.name = "target-hosts",
       .kind = Option::Kind::kNumbers,
       .help = "The host of each target, counting from 1",
       .most = kMaxHosts},
      // It has not said what it can reach, so no service takes it.
      {.name = "agents",
       .help =
           "Each host's lockstep-agent, with colons between; - has it found, or else copied there"},
      Option::flag("split-size", "The size is shared among the workers"),
      Option::flag("crossover", "Files over 16 MiB get no records under 64 KiB"),
      Option::flag("leave-files", "Do not remove the files"),
      Option::flag("no-truncate", "Do not empty a file before it is written"),
      Option::text("remount", "DIR", "A mount point to remount before each pass",
                   Option::Reach::kGrant),
      Option::duration("pause", "Between passes"),
      Option::duration("busy", "Before each operation"),
      Option::count("readers", "In mixed, the first N workers read", kMaxThreads, 0),
      Option::count("reader-percent", "In mixed, the share of workers that read", 100, 0),
      Option::flag("sequential-mix", "In mixed, go through the file in order"),
      Option::count("duplicates-everywhere", "The percentage of duplicates that are all alike", 100,
                    0),
      Option::count("duplicates-in-file", "The percentage that are alike within one file", 100, 0),
      Option::flag("disturb", "Disturb readahead every 100 records"),
      Option::flag("trace", "Note each operation's offset and latency")};
  for (const char* name : kDiskOptionsOfPasses) {
    Option& option = options.emplace_back(*std::ranges::find(disk_options(), name, &Option::name));
    option.sweeps = false;
    option.needs.clear();
    option.excludes.clear();
  }
  return options;
}

std::string FileSpot::path() const { return std::filesystem::path(directory) / name; }

PassSetup::PassSetup(Settings given, size_t host_count)
    : settings(std::move(given)),
      cells(read_cells(settings)),
      spots(read_spots(settings, host_count)) {
  for (const std::string& name : settings.values("tests")) passes.push_back(&disk_pass(name));
  if (settings.number("duplicates-everywhere") + settings.number("duplicates-in-file") > 100) {
    throw bad_input("the shares of duplicates add up to over 100 percent; lower one of them");
  }
  const EngineAbilities& engine = engine_abilities(settings.text("engine"));
  if (!engine.moves_data || (settings.number("depth") > 1 && !engine.queues)) {
    throw bad_input("passes need an engine that moves data, and for a depth one with a queue");
  }
}

bool PassSetup::locks_file(const DiskPass& pass) const {
  const bool sequential = pass.engine == "sync" && pass.pattern == pb::FileJob::SEQUENTIAL;
  const bool random = pass.engine == "sync" && pass.pattern == pb::FileJob::RANDOM;
  return sequential || (has_workers() && random);
}

Settings PassSetup::disk_settings() const {
  Settings point(disk_options());
  for (const char* name : kDiskOptionsOfPasses) {
    if (settings.given(name)) point.set(name, settings.typed(name));
  }
  if (settings.has("remount")) point.set("remount", "true");
  return point;
}

Settings PassSetup::disk_settings(const DiskPass& pass, const GridCell& cell) const {
  Settings point = disk_settings();
  if (!point.given("engine")) point.set("engine", pass.engine);
  // As in IOzone, fopen knows nothing of the open flags, and only its writes are flushed.
  if (point.text("engine") == "stdio") {
    for (const char* name : {"direct", "sync", "dsync"}) point.set(name, "false");
    if (pass.access == pb::FileJob::READ) point.set("no-flush", "true");
  }
  if (point.text("lock") == "file" && !locks_file(pass)) point.set("lock", "none");
  const uint64_t records = cell.file_kib / cell.record_kib;
  const uint64_t at_once = pass.engine == "vector" ? std::min(records, kRecordsInVector) : 1;
  point.set("size", fmt::format("{}k", records * cell.record_kib));
  point.set("block", fmt::format("{}k", at_once * cell.record_kib));
  point.set("seed", "0");
  return point;
}

pb::FileJob PassSetup::job(const DiskPass& pass, const GridCell& cell) const {
  using Job = pb::FileJob;
  const Setup setup{disk_settings(pass, cell), {Client()}};
  Job work = read_disk_job(setup);
  resize(work, setup, setup.settings.number("size"));
  const bool writes = pass.access != Job::READ;
  const bool in_order = pass.access == Job::MIXED && settings.flag("sequential-mix");
  shape_for(work, {.access = writes ? Job::WRITE : Job::READ,
                   .pattern = in_order ? Job::SEQUENTIAL : pass.pattern});
  work.mutable_files()->set_fresh(pass.name == (has_workers() ? "pwrite" : "write") &&
                                  !settings.flag("no-truncate"));
  work.mutable_files()->set_complete(writes);
  work.mutable_data()->set_duplicate_everywhere_percent(settings.number("duplicates-everywhere"));
  work.mutable_data()->set_duplicate_in_file_percent(settings.number("duplicates-in-file"));
  Job::Extras& extras = *work.mutable_extras();
  extras.set_busy_ns(settings.duration("busy").count());
  if (settings.flag("disturb")) extras.set_disturb_every(100);
  if (settings.flag("trace")) {
    extras.set_trace_operations(
        std::min(cell.file_kib / cell.record_kib, kTracedOperations / cell.workers));
  }
  return work;
}

bool PassSetup::reads_in_mix(uint64_t worker, uint64_t workers) const {
  if (settings.has("readers")) return worker < settings.number("readers");
  if (!settings.has("reader-percent")) return worker % 2 == 0;
  return worker < settings.number("reader-percent") * workers / 100;
}

bool PassSetup::stonewalls(const DiskPass& pass) const {
  return has_workers() && !settings.flag("no-stonewall") && pass.engine != "stdio";
}

bool PassSetup::needs_kept_file() const {
  for (const DiskPass* pass : passes) {
    if (pass->pattern == pb::FileJob::SAME_BLOCK) continue;
    const bool covers_file = pass->pattern == pb::FileJob::SEQUENTIAL || pass->engine == "vector";
    return pass->access != pb::FileJob::WRITE || !covers_file;
  }
  return false;
}

bool PassSetup::changes_files() const {
  return std::ranges::any_of(
      passes, [](const DiskPass* pass) { return pass->access != pb::FileJob::READ; });
}

}  // namespace lockstep
