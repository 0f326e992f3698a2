#include "common/engines.h"
#include "common/file_job.h"
#include "common/limits.h"
#include "controller/families/disk/disk_family.h"
#include "controller/families/disk/disk_tests.h"
#include "controller/families/disk/named_job.h"
#include "controller/model/common_options.h"
#include "controller/storage/storage_options.h"

namespace lockstep {
namespace {

using Param = Option::Param;
using Reach = Option::Reach;

constexpr const char* kRandomTests = "tests=randread,randwrite,mixed";

Options work_options() {
  std::vector<std::string> tests;
  for (const DiskTest& test : disk_tests()) tests.push_back(test.name);
  return grouped(
      "Work", {tests_option(tests, "write,read"),
               Option::size("size", "Bytes for each worker; auto finds a size that takes 5 to 15 s",
                            kMaxFileBytes)
                   .setting_load()
                   .by_default("1g")
                   .or_word("auto")
                   .swept()
                   .not_with("total-size file-size part", "both set the size"),
               Option::size("total-size", "The working set, split among all workers", kMaxFileBytes)
                   .fixing_size()
                   .setting_load()
                   .swept()
                   .not_with("file-size part", "both set the size"),
               Option::size("block", "Bytes in each operation, or a weighted mix: 4k:70+64k:30",
                            kMaxBlockBytes)
                   .setting_load()
                   .by_default("1m")
                   .swept()
                   .or_mix(),
               clients_option(), threads_option("1"),
               Option::count("stride", "Blocks from one read to the next in strideread")
                   .by_default("17")
                   .swept()
                   .only_for("tests=strideread"),
               Option::percent("read-percent", "The share of reads in mixed")
                   .by_default("70")
                   .swept()
                   .only_for("tests=mixed"),
               Option::count("seed", "Repeat an earlier run's random order", uint64_t{1} << 53, 0)
                   .only_for(kRandomTests)});
}

// What makes a test like real work: skews, several files, pauses and amounts.
Options shape_options() {
  constexpr const char* kOwnWork = "that times whole passes of its own";
  return grouped(
      "Shape",
      {Option::words("skew", "SKEW",
                     "Which blocks random tests choose: zipf:1.2, hot:20:80, uniform")
           .only_for(kRandomTests),
       Option::percent("sequential-percent", "The share of random operations that follow the last")
           .swept()
           .only_for(kRandomTests),
       Option::size("align", "Random offsets are multiples of this, not of the block",
                    kMaxBlockBytes)
           .swept()
           .only_for(kRandomTests)
           .as_param(),
       Option::count("files-per-worker", "Split each worker's --size among N files, taken in turn",
                     kMaxFilesPerWorker)
           .swept()
           .as_param()
           .not_with("wear-out", "that counts the blocks of one file"),
       Option::flag("file-by-file", "Finish one of those files before the next")
           .only_for("files-per-worker")
           .as_param(Param::kUnlessDefault),
       Option::duration("think", "Rest for this long after each operation", 0ns, 1h)
           .swept()
           .as_param(),
       Option::count("think-every", "Rest only after every N operations")
           .only_for("think")
           .as_param(),
       Option::size("io-size", "A worker ends after moving this much, not after one pass",
                    kMaxFileBytes)
           .fixing_size()
           .as_param()
           .not_with("size=auto tests=cachesize", kOwnWork),
       Option::count("ops", "A worker ends after this many operations")
           .fixing_size()
           .as_param()
           .not_with("size=auto tests=cachesize", kOwnWork)});
}

Options start_options() {
  return grouped(
      "Timing",
      {Option::duration("start-delay", "Begin this long after the start, as beside another test")
           .as_param(),
       Option::duration("ramp", "Work for this long before the clock starts, with no pause between")
           .as_param(),
       Option::flag("latency-from-issue",
                    "Under a rate, time an operation from its issue, not from when it was due")
           .as_param()});
}

Options engine_options() {
  return grouped(
      "I/O",
      {Option::choice("engine", "How bytes move", engine_names()).by_default("psync").swept(),
       Option::count("depth",
                     "Operations that each worker keeps in flight, with uring, libaio, posixaio or "
                     "a URL; 4 on S3, and over nfs:// if no load is given",
                     kMaxDepth)
           .by_default("1")
           .swept()
           .as_param(Param::kAlways),
       Option::flag("direct", "Bypass the page cache (O_DIRECT)")
           .as_param(Param::kAlways)
           .not_with("tests=cachesize", "that measures the page cache"),
       Option::count("refill-at", "Let a full queue drain to N before filling it again", kMaxDepth,
                     0)
           .as_param(),
       Option::flag("sq-poll", "A kernel thread polls io_uring's submissions")
           .only_for("engine=uring")
           .as_param(),
       Option::flag("polled", "Poll for completions, with no interrupt")
           .only_for("engine=uring,vector")
           .as_param(),
       Option::flag("one-descriptor", "Let glibc serve a file's POSIX AIO requests in turn")
           .only_for("engine=posixaio")
           .as_param(),
       Option::choice("advise", "Tell the kernel this of the order",
                      {"normal", "sequential", "random"})
           .as_param(),
       Option::choice("lock", "What to lock", {"none", "file", "record"})
           .by_default("none")
           .as_param()});
}

Options durability_options() {
  return grouped(
      "Flushes",
      {Option::flag("sync", "Open with O_SYNC").as_param(Param::kUnlessDefault),
       Option::flag("dsync", "Open with O_DSYNC").as_param(Param::kUnlessDefault),
       Option::count("fsync-every", "Flush after every N writes, and report the flushes")
           .swept()
           .as_param()
           .not_with("fdatasync-every", "both say when to flush"),
       Option::count("fdatasync-every",
                     "Call fdatasync after every N writes, and report the flushes")
           .swept()
           .as_param(),
       Option::choice("msync", "For mmap, after each write", {"none", "async", "sync"})
           .by_default("none")
           .as_param(),
       Option::flag("close", "Close the file on the clock").as_param(Param::kUnlessDefault)});
}

Options placement_options() {
  return grouped(
      "CPUs",
      {Option::numbers("cpus", "Pin workers to these CPUs in turn: 0-3,8", 65535)
           .as_param()
           .not_with("numa-nodes", "a CPU already decides its node"),
       Option::numbers("cpu-set", "Keep all workers within these CPUs", 65535).as_param(),
       Option::numbers("numa-nodes", "Place workers and buffers on these nodes in turn", 1023)
           .as_param(),
       Option::flag("purge-cpu-cache", "Drop each buffer from the CPU's caches before use")
           .as_param(Param::kUnlessDefault),
       Option::words("nice", "N", "Add this to the workers' niceness").as_param(),
       Option::choice("io-class", "The workers' I/O class", {"realtime", "best-effort", "idle"})
           .as_param(),
       Option::count("io-level", "Their level within it, from 0 (first) to 7", 7, 0).as_param()});
}

Options data_options() {
  return grouped(
      "Files",
      {Option::text("overwrite", "PATH",
                    "Allow writing to this file or device of yours, which destroys its data",
                    Reach::kGrant),
       Option::flag("shared-file", "All workers use parts of one file")
           .as_param(Param::kUnlessDefault)
           .not_with("lock=file", "one worker would run at a time, unlike with --lock record"),
       Option::flag("interleave", "In that file, the workers' blocks take turns")
           .only_with("shared-file")
           .as_param(Param::kUnlessDefault)
           .not_with("engine=mmap tests=copy,cachesize",
                     "that needs a worker's blocks in one piece"),
       Option::percent("compressible", "The share of the data that is zeros").swept(),
       Option::percent("duplicates", "The share of the pages that are all alike").as_param(),
       Option::words("data-pattern", "HEX", "Write these bytes over and over: 00, deadbeef")
           .as_param()});
}

Options account_options() {
  return grouped(
      "Output",
      {Option::duration("each-worker",
                        "Keep each worker's own latency, and its work in steps this long", 1ms, 24h)
           .not_with("wear-out", "its two phases would have two logs"),
       Option::duration("each-histogram", "Also keep a histogram for each stretch this long", 1ms,
                        24h)
           .only_for("each-worker"),
       Option::flag("trace", "Also keep every operation, up to 262,144 an agent")
           .only_for("each-worker")});
}

Options named_options() {
  Options options = grouped(
      kNamedFilesGroup,
      {Option::text("file", "NAMES",
                    "Work in these files, and leave them: data.{host}.{worker}.{file}",
                    Reach::kHosts)
           .not_with("keep", "named files stay anyway")
           .not_with("shared-file interleave",
                     "workers share a file by its name, and --offset-step gives each a part")
           .not_with("wear-out fit",
                     "that would choose the lengths of files that may be there already")
           .not_with("tests=backread,strideread,recrewrite", "here --skip sets such an order")
           .not_with("tests=copy,cachesize", "that test makes files of its own"),
       Option::words("file-size", "SIZE", "Each file's length, or a range to draw from: 1m-8m")
           .not_with("part", "both set the size"),
       Option::words("offset", "SIZE", "Begin here in each file: 1g, 25%"),
       Option::words("offset-step", "SIZE", "Each worker begins this much further on"),
       Option::size("offset-align", "Round those percentages up to this, not to the block",
                    kMaxFileBytes),
       Option::percent("part", "Use this share of a file that is there", 1),
       Option::flag("append", "Begin at each file's end"),
       Option::choice("lay-out", "Write short files out first: for reads, or else",
                      {"always", "only", "never"}),
       Option::choice("preallocate", "Give short files their room first",
                      {"allocate", "keep-size", "truncate"}),
       Option::flag("no-create", "Refuse a file that is missing"),
       Option::flag("unlink", "Remove Lockstep's own files afterwards"),
       Option::count("loops", "Make N passes; --duration is then only a limit"),
       Option::flag("empty-each-loop", "Begin each pass of writes with empty files")
           .not_with("verify", "nothing would be left to read back"),
       Option::choice("invalidate", "In place of --cache: drop clean pages, with no flush",
                      {"once", "each-pass", "never"}),
       Option::flag("verifiable", "Write data that a later --verify can check"),
       Option::words("write-block", "SIZE", "Bytes in each write, or a mix, in place of --block"),
       Option::words("skip", "SIZE", "Leave this much between sequential operations; - goes back"),
       Option::count("run-length", "Choose a random offset only every N operations"),
       Option::size("zone-size", "Move this much within a zone, then go to the next",
                    kMaxFileBytes),
       Option::size("zone-range", "The length of a zone, if not --zone-size", kMaxFileBytes),
       Option::size("zone-skip", "The gap between zones", kMaxFileBytes, 0),
       Option::choice("file-order", "How a worker's next file is chosen", {"in-turn", "random"}),
       Option::count("file-run", "Stay with a file for N operations"),
       Option::count("open-files", "Use only N of a worker's files at a time", kMaxFilesPerWorker),
       Option::flag("open-on-clock", "Open each file as its turn comes, and close it after")
           .not_with("lock=file,record", "closing a file ends its lock"),
       Option::flag("flush-on-close", "Flush each before it is closed").only_for("open-on-clock")});
  for (Option& option : options) option.param = Param::kIfGiven;
  return options;
}

}  // namespace

const Options& disk_options() {
  static const Options kOptions = work_options() + shape_options() + storage_options() +
                                  start_options() + engine_options() + durability_options() +
                                  placement_options() + sized_file_options() + data_options() +
                                  named_options() + account_options();
  return kOptions;
}

}  // namespace lockstep
