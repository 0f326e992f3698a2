#include "controller/families/disk/disk_job.h"
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <boost/algorithm/hex.hpp>
#include <cmath>
#include "common/engines.h"
#include "common/limits.h"
#include "common/random.h"
#include "controller/model/shapes.h"

namespace lockstep {
namespace {

using Job = pb::FileJob;

// The enums in file_job.proto follow the order of their options' choices.
int place_of_choice(const Settings& point, const std::string& name) {
  const auto& choices = std::ranges::find(point.options(), name, &Option::name)->choices;
  return static_cast<int>(std::ranges::find(choices, point.text(name)) - choices.begin());
}

void read_source(const Settings& point, Job::Source& source) {
  const std::vector<pb::WeightedSize> sizes = parse_size_mix(point.text("block"));
  source.set_block(largest_size(sizes));
  if (sizes.size() > 1) source.mutable_sizes()->Assign(sizes.begin(), sizes.end());
  if (point.has("skew")) *source.mutable_skew() = parse_skew(point.text("skew"));
  source.set_sequential_percent(std::lround(point.percent("sequential-percent")));
  source.set_alignment(point.number("align"));
  source.set_most_bytes(point.number("io-size"));
  source.set_most_ops(point.number("ops"));
  source.set_file_by_file(point.flag("file-by-file") && point.number("files-per-worker") > 1);
  source.set_seed(point.has("seed") ? point.number("seed") : random_word() >> 32);
  source.set_stride(point.number("stride"));
  source.set_read_percent(std::lround(point.percent("read-percent")));
}

void read_files(const Settings& point, Job::Files& files) {
  files.set_per_worker(point.number("files-per-worker"));
  files.set_drop_caches(point.flag("drop-caches"));
  files.set_lock(static_cast<Job::Lock>(place_of_choice(point, "lock")));
  if (point.has("advise"))
    files.set_advice(static_cast<Job::Files::Advice>(place_of_choice(point, "advise") + 1));
}

void read_engine(const Setup& setup, Job::Engine& engine) {
  const Settings& point = setup.settings;
  const TargetKind& kind = setup.target_kind();
  engine.set_name(kind.is_mounted ? point.text("engine") : std::string(kind.client));
  engine.set_depth(point.number("depth"));
  engine.set_direct(point.flag("direct"));
  if (point.has("refill-at")) engine.set_refill_at(point.number("refill-at"));
  engine.set_sq_poll(point.flag("sq-poll"));
  engine.set_one_descriptor(point.flag("one-descriptor"));
  engine.set_polled(point.flag("polled"));
  if (engine.polled() && engine.name() == "uring" && !engine.direct()) {
    throw bad_input("io_uring polls only for direct I/O; add --direct, or drop --polled");
  }
}

void read_data(const Settings& point, Job::Data& data) {
  data.set_verify(point.flag("verify"));
  data.set_compressible_percent(std::lround(point.percent("compressible")));
  data.set_duplicate_percent(std::lround(point.percent("duplicates")));
  if (data.duplicate_percent() > 0) data.set_duplicate_everywhere_percent(100);
  const std::string digits = point.text("data-pattern");
  if (digits.size() % 2 == 1 || digits.size() > 2 * kMaxPatternBytes ||
      digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    throw bad_input("--data-pattern takes up to 512 bytes in hexadecimal, such as deadbeef");
  }
  data.set_pattern(boost::algorithm::unhex(digits));
}

void read_durability(const Settings& point, Job::Durability& durability) {
  durability.set_flush(!point.flag("no-flush"));
  if (point.flag("dsync")) durability.set_sync_open(Job::DATA_SYNC);
  if (point.flag("sync")) durability.set_sync_open(Job::FULL_SYNC);
  durability.set_flush_every(point.number("fsync-every") + point.number("fdatasync-every"));
  durability.set_data_only(point.has("fdatasync-every"));
  durability.set_flush_lane(durability.flush_every() > 0);
  durability.set_close_on_clock(point.flag("close"));
  durability.set_msync(static_cast<Job::Msync>(place_of_choice(point, "msync")));
}

void read_placement(const Settings& point, Job::Placement& placement) {
  for (const uint64_t cpu : point.numbers("cpus")) placement.add_cpus(cpu);
  for (const uint64_t cpu : point.numbers("cpu-set")) placement.add_cpu_set(cpu);
  for (const uint64_t node : point.numbers("numa-nodes")) placement.add_numa_nodes(node);
  int nice = 0;
  if (point.has("nice") &&
      (!absl::SimpleAtoi(point.text("nice"), &nice) || nice < -20 || nice > 19)) {
    throw bad_input("--nice must be from -20 to 19");
  }
  placement.set_nice(nice);
  if (!point.has("io-class") && !point.has("io-level")) return;
  constexpr unsigned kClassShift = 13;
  const unsigned io_class = point.has("io-class") ? place_of_choice(point, "io-class") + 1 : 2;
  placement.set_io_priority(io_class << kClassShift | point.number("io-level"));
}

void read_times(const Settings& point, Job& job) {
  job.mutable_timing()->set_delay_ns(point.duration("start-delay").count());
  job.mutable_timing()->set_ramp_ns(point.duration("ramp").count());
  job.mutable_timing()->set_latency_from_issue(point.flag("latency-from-issue"));
  job.mutable_extras()->set_purge_cpu_cache(point.flag("purge-cpu-cache"));
  if (point.duration("think") > 0ns) {
    job.mutable_extras()->set_think_ns(point.duration("think").count());
    job.mutable_extras()->set_think_every(point.number("think-every"));
  }
  if (!point.has("each-worker")) return;
  job.mutable_each_worker()->set_step_ns(point.duration("each-worker").count());
  job.mutable_each_worker()->set_trace(point.flag("trace"));
  job.mutable_each_worker()->set_histogram_step_ns(point.duration("each-histogram").count());
}

void refuse_beyond_engine(const Job& job, const Settings& point) {
  const EngineAbilities& engine = engine_abilities(job.engine().name());
  const auto refuse_if = [&](bool cannot, std::string_view option, std::string_view why) {
    if (cannot)
      throw bad_input(
          fmt::format("the {} engine cannot work with {}: {}", engine.name, option, why));
  };
  const uint32_t depth = job.engine().depth();
  refuse_if(depth > 1 && !engine.queues, fmt::format("--depth {}", depth),
            "it does one operation at a time; use --engine uring, libaio or posixaio");
  refuse_if(depth > 1 && files_per_worker(job) > 1 && !engine.queues_across_files,
            "--depth and --files-per-worker together",
            "its queue serves one file; use --engine uring, libaio or posixaio, on a mount");
  refuse_if(job.engine().direct() && engine.always_cached, "--direct",
            "it always goes through a cache; use --engine psync or uring");
  refuse_if(engine.maps && job.durability().sync_open() != Job::NO_SYNC, "--sync or --dsync",
            "they act only on write calls; use --msync sync");
  refuse_if(!engine.maps && job.durability().msync() != Job::NO_MSYNC, "--msync",
            "it maps nothing; use --engine mmap");
  for (const std::string option :
       {"verify", "keep", "beyond-cache", "size=auto", "tests=cachesize"}) {
    refuse_if(
        (!engine.moves_data || (engine.only_space && option == "verify")) && point.meets(option),
        "--" + join(split(option, '='), " "), "it moves no data; use another engine");
  }
  if (engine.only_space && (!point.has("file") || job.engine().direct())) {
    throw bad_input(
        fmt::format("the {} engine moves no data; give --file, without --direct", engine.name));
  }
}

void refuse_shape(Job job, const DiskTest& test) {
  shape_for(job, test);
  if (test.name == "copy" && job.engine().depth() > 1) {
    throw bad_input(
        "copy cannot work with --depth: like dd, it moves one block at a time; drop --depth");
  }
  if (test.name == "cachesize" && (is_drawn(job.source()) || files_per_worker(job) > 1)) {
    throw bad_input("cachesize chooses its own work; drop the mix and --files-per-worker");
  }
  if (!is_drawn(job.source())) return;
  if (test.pattern != Job::SEQUENTIAL && test.pattern != Job::RANDOM) {
    throw bad_input(
        fmt::format("{} needs blocks of one size; give --block without a mix", test.name));
  }
  if (job.files().step() > 0)
    throw bad_input(
        "--interleave gives each worker whole blocks of one size; drop the mix or the skew");
  if (test.access == Job::MIXED && job.data().verify()) {
    throw bad_input(
        "--verify cannot know what mixed reads under a mix or a skew, where a write may overtake "
        "them; verify randread and randwrite instead");
  }
}

}  // namespace

pb::FileJob read_disk_job(const Setup& setup) {
  const Settings& point = setup.settings;
  Job job;
  read_source(point, *job.mutable_source());
  read_files(point, *job.mutable_files());
  read_engine(setup, *job.mutable_engine());
  read_data(point, *job.mutable_data());
  read_durability(point, *job.mutable_durability());
  read_placement(point, *job.mutable_placement());
  read_times(point, job);
  return job;
}

void resize(pb::FileJob& job, const Setup& setup, uint64_t worker_bytes) {
  constexpr uint64_t kDirectAlignment = 4 * kKiB;
  const Settings& point = setup.settings;
  const uint64_t asked_block = largest_size(parse_size_mix(point.text("block")));
  uint64_t bytes = worker_bytes / files_per_worker(job);
  // Direct I/O cannot move the few bytes of an unaligned tail.
  if (job.engine().direct() && bytes > kDirectAlignment && bytes % asked_block != 0)
    bytes -= bytes % kDirectAlignment;
  if (!point.given("block"))
    job.mutable_source()->set_block(std::clamp<uint64_t>(bytes, 1, asked_block));
  const uint64_t block = job.source().block();
  if (point.flag("interleave")) job.mutable_files()->set_step(block * setup.workers());
  if ((point.flag("interleave") || point.has("wear-out")) && bytes > block) bytes -= bytes % block;
  job.mutable_files()->set_size(bytes);
}

uint64_t worker_bytes(const pb::FileJob& job) { return job.files().size() * files_per_worker(job); }

uint64_t round_to_blocks(const pb::FileJob& job, uint64_t worker_bytes) {
  const uint64_t files = files_per_worker(job);
  const bool is_large = worker_bytes >= 8 * kMiB * files && kMiB % job.source().block() == 0;
  const uint64_t unit = (is_large ? kMiB : job.source().block()) * files;
  return std::max<uint64_t>(1, worker_bytes / unit) * unit;
}

uint64_t asked_bytes(const pb::FileJob& job, const Setup& setup) {
  const Settings& point = setup.settings;
  if (setup.working_set > 0) return round_to_blocks(job, setup.working_set / setup.workers());
  if (point.has("total-size"))
    return std::max<uint64_t>(point.number("total-size") / setup.workers(), 1);
  return point.given("size") && !point.meets("size=auto") ? point.number("size") : 0;
}

void refuse_impossible(const pb::FileJob& job, const Setup& setup) {
  if (job.source().block() > job.files().size()) {
    throw bad_input(fmt::format(
        "the block ({}) is larger than a worker's file ({}); lower --block or raise the size",
        format_bytes(static_cast<double>(job.source().block())),
        format_bytes(static_cast<double>(job.files().size()))));
  }
  if (files_per_worker(job) * std::ranges::max(setup.clients, {}, &Client::threads).threads >
      kMaxFilesPerAgent) {
    throw bad_input(
        fmt::format("an agent holds at most {} files open; lower --files-per-worker or --threads, "
                    "or use 'lockstep files'",
                    kMaxFilesPerAgent));
  }
  for (const std::string& name : setup.settings.values("tests")) refuse_shape(job, disk_test(name));
  refuse_beyond_engine(job, setup.settings);
}

void add_disk_params(Params& params, const pb::FileJob& job, const Settings& point) {
  params.set("block", job.source().block()).set("engine", job.engine().name());
  if (!job.source().sizes().empty()) params.set("block", point.text("block"));
  if (point.has("skew")) params.set("skew", lower_case(trim(point.text("skew"))));
  for (const std::string name : {"sequential-percent", "compressible"}) {
    if (point.has(name)) params.set(with_underscores(name), point.percent(name));
  }
  if (point.meets("tests=strideread")) params.set("stride", job.source().stride());
  if (point.meets("tests=mixed")) params.set("read_percent", uint64_t{job.source().read_percent()});
}

void shape_for(pb::FileJob& job, const DiskTest& test) {
  pb::FileJob::Source& source = *job.mutable_source();
  source.set_access(test.access);
  source.set_pattern(test.pattern);
  if (test.pattern == pb::FileJob::RANDOM) return;
  source.clear_skew();
  source.clear_sequential_percent();
  source.clear_alignment();
}

}  // namespace lockstep
