#include "common/limits.h"
#include "common/operation_kind.h"
#include "controller/families/files/files_setup.h"
#include "controller/model/common_options.h"
#include "controller/storage/load.h"
#include "controller/storage/observers.h"
#include "controller/storage/remount.h"
#include "controller/storage/wear_out.h"

namespace lockstep {
namespace {

Options tree_options() {
  using Kind = Option::Kind;
  const std::string group = "Work";
  return {
      tests_option(files_test_names(), "write,read,delete"),
      clients_option(),
      threads_option("1"),
      {.name = "files",
       .kind = Kind::kCount,
       .group = group,
       .help = "Files for each worker",
       .fallback = "10000",
       .most = kMaxTreeFiles,
       .sweeps = true},
      {.name = "size",
       .kind = Kind::kSize,
       .group = group,
       .help = "Bytes in each file, or a weighted mix: 4k:70+1m:30",
       .fallback = "64k",
       .least = 0,
       .most = kMaxFileBytes,
       .sweeps = true,
       .mixes = true},
      fit_option(),
      {"existing", Kind::kFlag, group, "Read the files that are in TARGET, and change nothing"},
      {.name = "directory",
       .kind = Kind::kChoice,
       .group = group,
       .help = "A tree for each worker, or one directory for all",
       .fallback = "private",
       .choices = {"private", "shared"},
       .sweeps = true},
      {.name = "per-directory",
       .kind = Kind::kCount,
       .group = group,
       .help = "Files in each directory of a worker's tree",
       .fallback = "1000",
       .most = kMaxTreeFiles,
       .sweeps = true,
       .needs = {"directory=private"}},
      {.name = "order",
       .kind = Kind::kChoice,
       .group = group,
       .help = "Of the reads",
       .fallback = "shuffled",
       .choices = {"shuffled", "listed"},
       .sweeps = true},
      {.name = "skew",
       .group = group,
       .help = "Draw the files to use: zipf:1.2, hot:20:80, uniform",
       .placeholder = "SKEW",
       .needs = {"tests=read,mix,train"}},
      {.name = "mix",
       .group = group,
       .help = "The weights of the operations in mix",
       .fallback = "stat:50+read:25+write:15+create:5+unlink:5",
       .placeholder = "WEIGHTS"},
  };
}

Options tree_io_options() {
  using Kind = Option::Kind;
  const std::string group = "I/O";
  return {
      {.name = "block",
       .kind = Kind::kSize,
       .group = group,
       .help = "The most bytes in one call",
       .fallback = "1m",
       .most = kMaxBlockBytes,
       .sweeps = true},
      {.name = "cache",
       .kind = Kind::kChoice,
       .group = group,
       .help = "How a test finds its files; server is cold clients and a warm server",
       .fallback = "cold",
       .choices = {"cold", "warm", "server"},
       .sweeps = true},
      {"direct", Kind::kFlag, group, "Bypass the page cache (O_DIRECT)"},
      {"drop-caches", Kind::kFlag, group, "Drop the whole system's caches before reading (root)"},
      remount_option(),
      {"fsync", Kind::kFlag, group, "Flush each file before closing it"},
      {"no-flush", Kind::kFlag, group, "Stop the clock with changes still in memory"},
      {"verify", Kind::kFlag, group, "Check every byte read, and read back what was written"},
      {.name = "keep",
       .group = group,
       .help = "Leave the files in TARGET/lockstep-NAME for a later run",
       .placeholder = "NAME"},
  };
}

Options training_options() {
  using Kind = Option::Kind;
  const auto option = [](const char* name, Kind kind, const char* help, const char* fallback,
                         uint64_t most) {
    return Option{.name = name,
                  .kind = kind,
                  .group = "Training",
                  .help = help,
                  .fallback = fallback,
                  .least = kind == Kind::kDuration ? uint64_t{1000} : 1,
                  .most = most,
                  .sweeps = true,
                  .needs = {"tests=train"}};
  };
  Option accelerators =
      option("accelerators", Kind::kCount,
             "Simulate N in all, each with --threads readers; else find the most", "", kMiB);
  accelerators.choices = {"each-host"};
  return {
      accelerators,
      option("batch", Kind::kCount, "Samples in each accelerator's step", "1", kMiB),
      option("compute", Kind::kDuration, "The time of a step", "100ms", Nanos(1h).count()),
      option("samples-per-file", Kind::kCount, "Samples in each file", "1", kGiB),
      option("prefetch", Kind::kCount, "Batches that each reader may be ahead", "2", 100),
      option("utilisation", Kind::kPercent, "An accelerator is fed if it is this busy", "90", 99),
  };
}

}  // namespace

const std::vector<std::string>& files_test_names() {
  static const std::vector<std::string> kNames = {"write",  "read", "stat", "find",
                                                  "delete", "mix",  "train"};
  return kNames;
}

Options files_options() {
  return tree_options() +
         Options{duration_option(""),
                 wear_out_option(),
                 rate_option(),
                 warmup_option(),
                 repeat_option(),
                 {"no-stonewall", Option::Kind::kFlag, "Timing",
                  "Under --duration, go on when another worker or test has ended"}} +
         load_options() + tree_io_options() + training_options() +
         Options{mixed_targets_option(), observe_option(), observe_dir_option()};
}

}  // namespace lockstep
