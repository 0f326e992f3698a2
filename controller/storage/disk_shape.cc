#include "controller/storage/disk_shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/file_job.h"
#include "common/limits.h"
#include "controller/model/shapes.h"
#include "controller/storage/conduct.h"

namespace lockstep {

Options shape_options() {
  using Kind = Option::Kind;
  const std::string group = "Shape";
  const std::vector<std::string> random = {"tests=randread,randwrite,mixed"};
  return {
      {.name = "skew",
       .group = group,
       .help = "Which blocks random tests choose: zipf:1.2, hot:20:80, uniform",
       .placeholder = "SKEW",
       .needs = random},
      {.name = "sequential-percent",
       .kind = Kind::kPercent,
       .group = group,
       .help = "The share of random operations that follow the last",
       .least = 0,
       .most = 100,
       .sweeps = true,
       .needs = random},
      {.name = "align",
       .kind = Kind::kSize,
       .group = group,
       .help = "Random offsets are multiples of this, not of the block",
       .most = kMaxBlockBytes,
       .sweeps = true,
       .needs = random},
      {.name = "files-per-worker",
       .kind = Kind::kCount,
       .group = group,
       .help = "Split each worker's --size among N files, taken in turn",
       .most = kMaxFilesPerWorker,
       .sweeps = true},
      {.name = "file-by-file",
       .kind = Kind::kFlag,
       .group = group,
       .help = "Finish one of those files before the next",
       .needs = {"files-per-worker"}},
      {.name = "think",
       .kind = Kind::kDuration,
       .group = group,
       .help = "Rest for this long after each operation",
       .least = 0,
       .most = Nanos(1h).count(),
       .sweeps = true},
      {.name = "think-every",
       .kind = Kind::kCount,
       .group = group,
       .help = "Rest only after every N operations",
       .needs = {"think"}},
      {.name = "io-size",
       .kind = Kind::kSize,
       .group = group,
       .help = "A worker ends after moving this much, not after one pass",
       .most = kMaxFileBytes},
      {"ops", Kind::kCount, group, "A worker ends after this many operations"},
  };
}

void read_shape(const Settings& point, pb::FileJob& job) {
  pb::FileJob::Source& source = *job.mutable_source();
  const std::vector<pb::WeightedSize> sizes = parse_size_mix(point.text("block"));
  source.set_block(largest_size(sizes));
  if (sizes.size() > 1) source.mutable_sizes()->Assign(sizes.begin(), sizes.end());
  if (point.has("skew")) *source.mutable_skew() = parse_skew(point.text("skew"));
  source.set_sequential_percent(std::lround(point.percent("sequential-percent")));
  source.set_alignment(point.number("align"));
  source.set_most_bytes(point.number("io-size"));
  source.set_most_ops(point.number("ops"));
  if (point.number("files-per-worker") > 1) {
    job.mutable_files()->set_per_worker(point.number("files-per-worker"));
    source.set_file_by_file(point.flag("file-by-file"));
  }
  if (point.duration("think") > 0ns) {
    job.mutable_asides()->set_think_ns(point.duration("think").count());
    job.mutable_asides()->set_think_every(point.number("think-every"));
  }
}

void add_shape_params(Params& params, const Settings& point) {
  if (parse_size_mix(point.text("block")).size() > 1) params.set("block", point.text("block"));
  if (point.has("skew")) params.set("skew", lower_case(trim(point.text("skew"))));
  if (point.has("sequential-percent")) {
    params.set("sequential_percent", point.percent("sequential-percent"));
  }
  if (point.has("think")) params.set("think_s", to_seconds(point.duration("think")));
  if (point.flag("file-by-file")) params.set_flag("file_by_file", true);
  for (const char* name : {"align", "files-per-worker", "think-every", "io-size", "ops"}) {
    if (point.has(name)) params.set(param_key(name), point.number(name));
  }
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

std::optional<std::string> why_shape_cannot(const pb::FileJob& job, const DiskTest& test) {
  pb::FileJob own = job;
  shape_for(own, test);
  const bool plain_order =
      test.pattern == pb::FileJob::SEQUENTIAL || test.pattern == pb::FileJob::RANDOM;
  if (test.name == "cachesize" &&
      (is_drawn(own.source()) || is_limited(own.source()) || files_per_worker(own) > 1)) {
    return "cachesize chooses its own work; drop the mix, --files-per-worker, --io-size and --ops";
  }
  if (!is_drawn(own.source())) return std::nullopt;
  if (!plain_order) {
    return fmt::format("{} needs blocks of one size; give --block without a mix", test.name);
  }
  if (own.files().step() > 0) {
    return "--interleave gives each worker whole blocks of one size; drop the mix or the skew";
  }
  if (test.access == pb::FileJob::MIXED && own.data().verify()) {
    return "--verify cannot know what mixed reads under a mix or a skew, where a write may "
           "overtake "
           "them; verify randread and randwrite instead";
  }
  return std::nullopt;
}

}  // namespace lockstep
