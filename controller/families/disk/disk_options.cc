#include "controller/families/disk/disk_options.h"

#include "common/engines.h"
#include "common/limits.h"
#include "controller/families/disk/cache_edge.h"
#include "controller/families/disk/named_options.h"
#include "controller/model/common_options.h"
#include "controller/storage/conduct.h"
#include "controller/storage/disk_shape.h"
#include "controller/storage/disk_tests.h"
#include "controller/storage/load.h"
#include "controller/storage/mount_survey.h"
#include "controller/storage/observers.h"
#include "controller/storage/overwrite.h"
#include "controller/storage/remount.h"
#include "controller/storage/saturate.h"
#include "controller/storage/wear_out.h"

namespace lockstep {
namespace {

Options disk_work_options() {
  using Kind = Option::Kind;
  std::vector<std::string> tests;
  for (const DiskTest& test : disk_tests()) tests.push_back(test.name);
  return {
      tests_option(tests, "write,read"),
      {.name = "size",
       .kind = Kind::kSize,
       .group = "Work",
       .help = "Bytes a worker; auto finds a size that takes 5 to 15 s",
       .fallback = "1g",
       .choices = {"auto"},
       .most = kMaxFileBytes,
       .sweeps = true},
      {.name = "total-size",
       .kind = Kind::kSize,
       .group = "Work",
       .help = "The working set, split among all workers",
       .most = kMaxFileBytes,
       .sweeps = true},
      {.name = "block",
       .kind = Kind::kSize,
       .group = "Work",
       .help = "Bytes an operation, or a weighted mix: 4k:70+64k:30",
       .fallback = "1m",
       .most = kMaxBlockBytes,
       .sweeps = true,
       .mixes = true},
      fit_option(),
      clients_option(),
      threads_option("1"),
      {.name = "stride",
       .kind = Kind::kCount,
       .group = "Work",
       .help = "Blocks from one read to the next in strideread",
       .fallback = "17",
       .sweeps = true,
       .needs = {"tests=strideread"}},
      {.name = "read-percent",
       .kind = Kind::kPercent,
       .group = "Work",
       .help = "The share of reads in mixed",
       .fallback = "70",
       .least = 0,
       .most = 100,
       .sweeps = true,
       .needs = {"tests=mixed"}},
      {.name = "seed",
       .kind = Kind::kCount,
       .group = "Work",
       .help = "Repeat an earlier run's random order",
       .least = 0,
       .most = uint64_t{1} << 53,
       .needs = {"tests=randread,randwrite,mixed"}},
  };
}

Options disk_io_options() {
  using Kind = Option::Kind;
  const std::string group = "I/O";
  return {
      {.name = "engine",
       .kind = Kind::kChoice,
       .group = group,
       .help = "How bytes move",
       .fallback = "psync",
       .choices = engine_names(),
       .sweeps = true},
      {.name = "depth",
       .kind = Kind::kCount,
       .group = group,
       .help = "Operations in flight a worker, for uring, libaio, posixaio and nfs://",
       .fallback = "1",
       .most = kMaxDepth,
       .sweeps = true},
      {"direct", Kind::kFlag, group, "Bypass the page cache (O_DIRECT)"},
      {.name = "cache",
       .kind = Kind::kChoice,
       .group = group,
       .help = "How a test finds its file; server is cold clients and a warm server",
       .fallback = "cold",
       .choices = {"cold", "warm", "server"},
       .sweeps = true},
      {"drop-caches", Kind::kFlag, group, "Drop the whole system's caches before each test (root)"},
      {"no-flush", Kind::kFlag, group, "Stop the clock without flushing what was written"},
      {"sync", Kind::kFlag, group, "Open with O_SYNC"},
      {"dsync", Kind::kFlag, group, "Open with O_DSYNC"},
      {.name = "fsync-every",
       .kind = Kind::kCount,
       .group = group,
       .help = "Flush after every N writes, and report the flushes",
       .sweeps = true},
      {.name = "fdatasync-every",
       .kind = Kind::kCount,
       .group = group,
       .help = "The same with fdatasync",
       .sweeps = true},
      {"msync",
       Kind::kChoice,
       group,
       "For mmap, after each write",
       "none",
       {"none", "async", "sync"}},
      {"close", Kind::kFlag, group, "Close the file on the clock"},
      {"lock", Kind::kChoice, group, "What to lock", "none", {"none", "file", "record"}},
      {.name = "cpus",
       .kind = Kind::kNumbers,
       .group = group,
       .help = "Pin workers to these CPUs in turn: 0-3,8",
       .least = 0,
       .most = 65535},
      {.name = "numa-nodes",
       .kind = Kind::kNumbers,
       .group = group,
       .help = "Place workers and buffers on these nodes in turn",
       .least = 0,
       .most = 1023},
      {"purge-cpu-cache", Kind::kFlag, group, "Drop each buffer from the CPU's caches before use"},
  };
}

Options disk_file_options() {
  using Kind = Option::Kind;
  return {
      {"verify", Kind::kFlag, "Files", "Check every byte read, and read back what was written"},
      {.name = "keep",
       .group = "Files",
       .help = "Leave the files in TARGET/lockstep-NAME for a later run",
       .placeholder = "NAME"},
      overwrite_option(),
      {"shared-file", Kind::kFlag, "Files", "All workers use parts of one file"},
      {"interleave", Kind::kFlag, "Files", "In that file, the workers' blocks take turns"},
      {.name = "compressible",
       .kind = Kind::kPercent,
       .group = "Files",
       .help = "The share of the data that is zeros",
       .least = 0,
       .most = 100,
       .sweeps = true},
  };
}

}  // namespace

Options disk_options() {
  return disk_work_options() + shape_options() + beyond_cache_options() +
         Options{duration_option(""),
                 {"until-steady", Option::Kind::kFlag, "Timing",
                  "Run until the rate holds for five intervals, for --duration (2m) at most"},
                 wear_out_option(),
                 rate_option(),
                 warmup_option(),
                 repeat_option(),
                 no_stonewall_option()} +
         load_options() + disk_io_options() + disk_file_options() + conduct_options() +
         named_options() +
         Options{saturate_option(), remount_option(), mixed_targets_option(), observe_option(),
                 observe_dir_option()};
}

}  // namespace lockstep
