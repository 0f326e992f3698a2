#include "controller/families/disk/named_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/limits.h"
#include "controller/model/shapes.h"
#include "controller/storage/disk_shape.h"

namespace lockstep {
namespace {

using Sizes = std::vector<pb::WeightedSize>;

constexpr const char* kNamedGroup = "Named files";

Option named_text(const char* name, const char* placeholder, const char* help) {
  return {.name = name, .group = kNamedGroup, .help = help, .placeholder = placeholder};
}

Option named_size(const char* name, const char* help, uint64_t least = 1) {
  return {.name = name,
          .kind = Option::Kind::kSize,
          .group = kNamedGroup,
          .help = help,
          .least = least,
          .most = kMaxFileBytes};
}

template <typename Read>
auto read_named(const std::string& name, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw bad_input(fmt::format("--{}: {}", name, error.what()));
  }
}

uint64_t bounded_size(std::string_view text) {
  const uint64_t bytes = parse_size(text);
  if (bytes <= kMaxFileBytes) return bytes;
  throw bad_input(
      fmt::format("it is over the limit; give at most {}", format_bytes(kMaxFileBytes)));
}

void read_walk_order(const Settings& point, pb::Walk& walk) {
  if (point.has("skip")) {
    const std::string skip = point.text("skip");
    const bool back = skip.starts_with('-');
    const auto bytes = static_cast<int64_t>(
        read_named("skip", [&] { return bounded_size(skip.substr(back ? 1 : 0)); }));
    walk.set_skip(back ? -bytes : bytes);
  }
  walk.set_run_length(point.number("run-length"));
  walk.set_zone_range(point.number(point.has("zone-range") ? "zone-range" : "zone-size"));
  walk.set_zone_bytes(point.number(point.has("zone-size") ? "zone-size" : "zone-range"));
  walk.set_zone_skip(point.number("zone-skip"));
  walk.set_open_files(point.flag("file-by-file") ? 1 : point.number("open-files"));
  walk.set_random_file(point.text("file-order") == "random");
  walk.set_file_run(point.number("file-run"));
}

// The source's own block and mix describe all of the walk's operations together.
void read_walk_sizes(const Settings& point, pb::FileJob& job) {
  pb::FileJob::Source& source = *job.mutable_source();
  pb::Walk& walk = *source.mutable_walk();
  Sizes reads = parse_size_mix(point.text("block"));
  Sizes writes = reads;
  if (point.has("write-block") && walk.read_share() < 1) {
    writes = read_named("write-block", [&] { return parse_size_mix(point.text("write-block")); });
  }
  if (walk.read_share() == 0) reads = writes;
  walk.mutable_read_sizes()->Assign(reads.begin(), reads.end());
  walk.mutable_write_sizes()->Assign(writes.begin(), writes.end());
  const bool has_buffers = !engine_abilities(job.engine().name()).only_space;
  const uint64_t most = has_buffers ? kMaxBlockBytes : 2 * kGiB;
  std::map<uint64_t, double> weights;
  for (const auto& [sizes, share] :
       {std::pair{&reads, walk.read_share()}, {&writes, 1 - walk.read_share()}}) {
    double all = 0;
    for (const pb::WeightedSize& size : *sizes) all += size.weight();
    for (const pb::WeightedSize& size : *sizes)
      weights[size.bytes()] += share * size.weight() / all;
  }
  if (weights.begin()->first == 0 || weights.rbegin()->first > most) {
    throw bad_input(fmt::format("--write-block must be from 1 byte to {}", format_bytes(most)));
  }
  source.clear_sizes();
  source.set_block(has_buffers ? weights.rbegin()->first : 1);
  if (weights.size() == 1 && has_buffers) return;
  for (const auto& [bytes, weight] : weights) {
    pb::WeightedSize& size = *source.add_sizes();
    size.set_bytes(bytes);
    size.set_weight(weight);
  }
}

void read_named_cache(const Settings& point, const DiskTest& test, pb::FileJob& job) {
  using Files = pb::FileJob::Files;
  Files& files = *job.mutable_files();
  const std::string invalidate = point.text("invalidate");
  const bool warm = test.always_warm || point.text("cache") == "warm";
  if (invalidate == "once") files.set_invalidate(Files::ONCE);
  if (invalidate == "each-pass") files.set_invalidate(Files::EACH_PASS);
  files.set_evict(invalidate.empty() && !warm);
  files.set_preload(warm && test.reads_file() && !job.engine().direct());
  files.set_empty_each_pass(point.flag("empty-each-loop") && !test.reads_file());
}

}  // namespace

Options named_options() {
  using Kind = Option::Kind;
  const std::string group = kNamedGroup;
  return {
      named_text("file", "NAMES",
                 "Work in these files, and leave them: data.{host}.{worker}.{file}"),
      named_text("file-size", "SIZE", "Each file's length, or a range to draw from: 1m-8m"),
      named_text("offset", "SIZE", "Begin here in each file: 1g, 25%"),
      named_text("offset-step", "SIZE", "Each worker begins this much further on"),
      named_size("offset-align", "Round those percentages up to this, not to the block"),
      {.name = "part",
       .kind = Kind::kPercent,
       .group = group,
       .help = "Use this share of a file that is there",
       .most = 100},
      {"append", Kind::kFlag, group, "Begin at each file's end"},
      {"lay-out",
       Kind::kChoice,
       group,
       "Write short files out first: for reads, or else",
       "",
       {"always", "only", "never"}},
      {"preallocate",
       Kind::kChoice,
       group,
       "Give short files their room first",
       "",
       {"allocate", "keep-size", "truncate"}},
      {"no-create", Kind::kFlag, group, "Refuse a file that is missing"},
      {"unlink", Kind::kFlag, group, "Remove Lockstep's own files afterwards"},
      {"loops", Kind::kCount, group, "Make N passes; --duration is then only a limit"},
      {"empty-each-loop", Kind::kFlag, group, "Begin each pass of writes with empty files"},
      {"invalidate",
       Kind::kChoice,
       group,
       "In place of --cache: drop clean pages, with no flush",
       "",
       {"once", "each-pass", "never"}},
      {"verifiable", Kind::kFlag, group, "Write data that a later --verify can check"},
      named_text("write-block", "SIZE", "Bytes a write, or a mix, in place of --block"),
      named_text("skip", "SIZE", "Leave this much between sequential operations; - goes back"),
      {"run-length", Kind::kCount, group, "Choose a random offset only every N operations"},
      named_size("zone-size", "Move this much within a zone, then go to the next"),
      named_size("zone-range", "The length of a zone, if not --zone-size"),
      named_size("zone-skip", "The gap between zones", 0),
      {"file-order",
       Kind::kChoice,
       group,
       "How a worker's next file is chosen",
       "",
       {"in-turn", "random"}},
      {"file-run", Kind::kCount, group, "Stay with a file for N operations"},
      {.name = "open-files",
       .kind = Kind::kCount,
       .group = group,
       .help = "Use only N of a worker's files at a time",
       .most = kMaxFilesPerWorker},
      {"open-on-clock", Kind::kFlag, group, "Open each file as its turn comes, and close it after"},
      {.name = "flush-on-close",
       .kind = Kind::kFlag,
       .group = group,
       .help = "Flush each before it is closed",
       .needs = {"open-on-clock"}},
      named_text("settled", "RULE",
                 "End once this holds: iops:2%, bw:1m, iops-slope:0.1%, bw-slope:1%"),
      {"settled-for", Kind::kDuration, group, "Over this long", "30s"},
      {.name = "settled-after",
       .kind = Kind::kDuration,
       .group = group,
       .help = "Leaving out this long at the start",
       .least = 0},
  };
}

void check_named_options(const Settings& settings) {
  for (const std::string& engine : settings.values("engine")) {
    if (!engine_abilities(engine).only_space) continue;
    if (!settings.has("file") || settings.flag("direct") || settings.flag("verify")) {
      throw bad_input(fmt::format(
          "the {} engine moves no data; give --file, without --direct or --verify", engine));
    }
  }
  if (!settings.has("file")) {
    for (const Option& option : named_options()) {
      if (!settings.given(option.name)) continue;
      throw bad_input(fmt::format("--{} works on named files; add --file NAME", option.name));
    }
    return;
  }
  for (const char* name :
       {"keep", "shared-file", "total-size", "saturate", "latency-limit", "warmup", "remount",
        "beyond-cache", "until-steady", "interleave", "wear-out", "fit"}) {
    if (!settings.defines(name) || !settings.given(name)) continue;
    throw bad_input(
        fmt::format("--{} needs files of Lockstep's own choosing; drop it or --file", name));
  }
  for (const std::string& name : settings.values("tests")) {
    const DiskTest& test = disk_test(name);
    const bool walks =
        test.pattern == pb::FileJob::SEQUENTIAL || test.pattern == pb::FileJob::RANDOM;
    if (walks && name != "copy" && name != "cachesize") continue;
    throw bad_input(fmt::format("{} cannot work with --file; see --skip, or drop one", name));
  }
  if (std::ranges::count(settings.values("size"), "auto") > 0 ||
      settings.given("size") + settings.has("file-size") + settings.has("part") > 1) {
    throw bad_input("with --file, give at most one of --size (not auto), --file-size and --part");
  }
  if (settings.flag("verify") && settings.flag("empty-each-loop")) {
    throw bad_input("--verify cannot read back what --empty-each-loop drops; drop one");
  }
  if (settings.flag("open-on-clock") && settings.given("lock")) {
    throw bad_input("--lock cannot hold a file that --open-on-clock closes; drop one");
  }
  read_settling(settings);
  read_file_sizes(settings);
  read_portion(settings, "offset");
  read_portion(settings, "offset-step");
}

uint64_t Portion::of(uint64_t whole) const {
  return bytes + static_cast<uint64_t>(static_cast<long double>(whole) * percent / 100);
}

Portion read_portion(const Settings& point, const std::string& name) {
  const std::string text = point.text(name);
  if (text.empty()) return {};
  return read_named(name, [&] {
    if (!trim(text).ends_with('%')) return Portion{.bytes = bounded_size(text)};
    if (parse_percent(text) > 100) throw bad_input("a share is at most 100%");
    return Portion{.percent = parse_percent(text)};
  });
}

SizeRange read_file_sizes(const Settings& point) {
  if (!point.has("file-size")) return {};
  return read_named("file-size", [&] {
    const std::vector<std::string> ends = split(point.text("file-size"), '-');
    const SizeRange range{bounded_size(ends.front()), bounded_size(ends.back())};
    if (ends.size() <= 2 && range.least > 0 && range.least <= range.most) return range;
    throw bad_input("give a size above 0, or a rising range such as 1m-8m");
  });
}

std::optional<Settling> read_settling(const Settings& point) {
  if (!point.has("settled")) return std::nullopt;
  return read_named("settled", [&] {
    return Settling(point.text("settled"), point.duration("settled-for"),
                    point.duration("settled-after"));
  });
}

pb::FileJob named_job(const DiskSetup& setup, const DiskTest& test) {
  const Settings& point = setup.settings;
  pb::FileJob job = setup.job;
  shape_for(job, test);
  pb::FileJob::Source& source = *job.mutable_source();
  pb::Walk& walk = *source.mutable_walk();
  walk.set_read_share(test.access == pb::FileJob::MIXED ? point.percent("read-percent") / 100
                                                        : static_cast<double>(test.reads_file()));
  read_walk_sizes(point, job);
  read_walk_order(point, walk);
  if (walk.zone_range() > 0 && walk.zone_range() < least_file_bytes(job)) {
    throw bad_input("a zone must hold a block; raise --zone-size");
  }
  read_named_cache(point, test, job);
  if (point.flag("open-on-clock")) {
    job.mutable_files()->set_most_open(walk.open_files() > 0 ? walk.open_files()
                                                             : files_per_worker(job));
    job.mutable_durability()->set_flush_on_close(point.flag("flush-on-close"));
  }
  walk.set_pass_bytes(source.most_bytes());
  walk.set_pass_ops(source.most_ops());
  const bool counted_out = is_limited(source) || !point.has("duration");
  walk.set_passes(point.has("loops") ? point.number("loops") : static_cast<uint64_t>(counted_out));
  source.clear_most_bytes();
  source.clear_most_ops();
  const pb::FileJob::Files& files = job.files();
  const bool acts_between =
      files.empty_each_pass() || files.most_open() > 0 ||
      (!job.engine().direct() &&
       (files.evict() || files.invalidate() == pb::FileJob::Files::EACH_PASS));
  walk.set_endless(walk.passes() == 0 && !acts_between);
  job.mutable_durability()->set_flush(job.durability().flush() && test.writes());
  // What is written is read back in a phase of its own.
  job.mutable_data()->set_verify(point.flag("verify") && !test.writes());
  job.mutable_data()->set_any_generation(job.data().verify());
  job.mutable_data()->set_one_generation(point.flag("verify") || point.flag("verifiable"));
  return job;
}

uint64_t least_file_bytes(const pb::FileJob& job) {
  if (engine_abilities(job.engine().name()).maps) return job.source().block();
  const auto least = [](const auto& sizes) {
    return std::ranges::min(sizes, {}, &pb::WeightedSize::bytes).bytes();
  };
  return std::max(least(job.source().walk().read_sizes()),
                  least(job.source().walk().write_sizes()));
}

}  // namespace lockstep
