#include "agent/targets/path_probe.h"

#include "agent/core/buffer.h"
#include "agent/data/content.h"
#include "agent/engines/transfer.h"
#include "agent/targets/target_table.h"
#include "common/error.h"
#include "common/statistics.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr uint64_t kTouchBytes = 4 * kKiB;
constexpr uint64_t kTouches = 24;
constexpr uint64_t kLargeBytes = kMiB;
constexpr int kLargeReads = 3;
// A busy host only ever adds time, so the quicker calls show what the server really needs.
constexpr double kQuickShare = 0.25;

}  // namespace

pb::PathFacts probe_path(const pb::ProbePath& query, RunContext& context) {
  if (query.size() < kLargeBytes) throw bad_input("a path is probed with at least 1 MiB");
  pb::FileJob job;
  job.mutable_engine()->set_name("psync");
  job.mutable_engine()->set_direct(true);
  job.mutable_engine()->set_depth(1);
  job.mutable_source()->set_block(kLargeBytes);
  job.mutable_files()->set_size(kLargeBytes);
  Buffer buffer(kLargeBytes);
  const auto volume = open_volume(query.file().target(), context);
  std::unique_ptr<Engine> engine;
  try {
    engine = volume->open({job, query.file(), query.make(), query.make(), buffer.bytes()});
  } catch (const Error&) {
    // The figure stands without this look, and a fault of the storage will show in the next phase.
    return {};
  }
  const auto time_ns = [&](uint64_t place, uint64_t length, bool write) {
    const uint64_t offset = query.file().offset() + place;
    Operation operation{.buffer = buffer.bytes().data(),
                        .offset = offset - (offset % kTouchBytes),
                        .length = length,
                        .kind = write_if(write)};
    context.show_life();
    const Instant began = monotonic_now();
    transfer_one(*engine, operation);
    return static_cast<double>((monotonic_now() - began).count());
  };
  if (query.make()) {
    Content(query.file().id(), 0).fill(buffer.bytes(), 0, 0);
    time_ns(0, kLargeBytes, true);
  }

  // In the first half of the file, which a cache lets go of first; backwards, against readahead.
  std::vector<double> first;
  std::vector<double> second;
  for (uint64_t touch = kTouches; touch > 0; --touch) {
    const uint64_t place = query.size() / 2 / (kTouches + 1) * (touch + 1);
    first.push_back(time_ns(place, kTouchBytes, false));
    second.push_back(time_ns(place, kTouchBytes, false));
  }
  // The first read fills the server's cache, and uses up a shaper's burst.
  time_ns(0, kLargeBytes, false);
  double fastest_ns = time_ns(0, kLargeBytes, false);
  for (int i = 1; i < kLargeReads; ++i) {
    fastest_ns = std::min(fastest_ns, time_ns(0, kLargeBytes, false));
  }
  pb::PathFacts facts;
  if (!query.make()) facts.set_first_touch_ns(quantile(first, kQuickShare));
  facts.set_second_touch_ns(quantile(second, kQuickShare));
  facts.set_bytes_per_s(kLargeBytes / (fastest_ns / 1e9));
  return facts;
}

}  // namespace lockstep
