#include "controller/families/disk/named_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/engines.h"
#include "common/limits.h"
#include "controller/model/shapes.h"

namespace lockstep {
namespace {

using Sizes = std::vector<pb::WeightedSize>;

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

pb::FileJob named_job(pb::FileJob job, const Settings& point, const DiskTest& test, bool is_timed) {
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
  const bool counted_out = is_limited(source) || !is_timed;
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
