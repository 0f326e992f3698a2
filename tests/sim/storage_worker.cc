#include "tests/sim/storage_worker.h"

#include <algorithm>
#include <cmath>

#include "common/file_job.h"
#include "common/histogram.h"
#include "proto/meta.pb.h"
#include "proto/tree.pb.h"

namespace lockstep::sim {
namespace {

constexpr double kReadAheadBytes = 4.0 * kMiB;
constexpr double kOwnCacheBytesPerSecond = 8.0 * kGiB;

std::vector<Load> loads_of(const pb::FileJob& job) {
  const pb::FileJob::Source& source = job.source();
  const bool is_random = source.pattern() == pb::FileJob::RANDOM;
  const bool reads_ahead = !job.engine().direct() && !is_random;
  std::vector<Load> loads;
  for (int i = 0; i < job.files().list_size(); i += static_cast<int>(files_per_worker(job))) {
    const pb::DiskFile& file = job.files().list(i);
    const uint64_t size = job.files().sizes().empty() ? job.files().size() : job.files().sizes(i);
    const uint64_t block = std::min(source.block(), Filer::kCellBytes);
    loads.push_back({.file = file_named(path_of(file)),
                     .block = block,
                     .first_op = file.offset() / block,
                     .ops = std::max<uint64_t>(size * files_per_worker(job) / block, 1),
                     .writes = source.access() != pb::FileJob::READ,
                     .is_random = is_random,
                     .repeats = source.most_bytes() == 0,
                     .completes = job.files().complete(),
                     .from_own_cache = job.files().preload(),
                     .depth = reads_ahead ? kReadAheadBytes / static_cast<double>(block)
                                          : std::max(job.engine().depth(), 1U),
                     .ops_per_s = job.pace().ops_per_s()});
  }
  return loads;
}

std::vector<Load> loads_of(const pb::TreeJob& job, bool is_timed) {
  const bool writes = job.operation() == pb::TreeJob::WRITE;
  const bool changes = writes || job.operation() == pb::TreeJob::DELETE;
  const bool moves_data = writes || job.operation() == pb::TreeJob::READ;
  std::vector<Load> loads;
  for (uint32_t worker = 0; worker < job.workers(); ++worker) {
    const auto& share = job.stock().shares(static_cast<int>(worker) % job.stock().shares_size());
    const uint64_t most = job.most_files() > 0 ? job.most_files() / job.workers() : UINT64_MAX;
    const uint64_t made = writes ? share.made() : 0;
    loads.push_back({.file = file_named(job.scratch()) + share.id(),
                     .block = moves_data ? job.stock().sizes(0).bytes() : kEntryBytes,
                     .first_op = made,
                     .ops = std::min(share.files() - made, most),
                     .writes = changes,
                     .moves_data = moves_data,
                     .is_random = !changes && !job.in_order(),
                     .repeats = !changes,
                     .completes = writes && !is_timed,
                     .ops_per_s = job.pace().ops_per_s()});
  }
  return loads;
}

std::vector<Load> loads_of(const pb::MetaJob& job, bool is_timed) {
  const bool makes = job.operation() <= pb::MetaJob::CREATE;
  const bool changes = makes || job.operation() >= pb::MetaJob::RENAME;
  std::vector<Load> loads;
  for (const pb::MetaWorker& worker : job.workers()) {
    loads.push_back({.file = file_named(job.scratch()) + worker.id(),
                     .block = kEntryBytes,
                     .ops = worker.entries(),
                     .writes = changes,
                     .moves_data = false,
                     .repeats = !changes,
                     .completes = changes && !(makes && is_timed),
                     .ops_per_s = job.pace().ops_per_s()});
  }
  return loads;
}

}  // namespace

std::string path_of(const pb::DiskFile& file) {
  std::string path = file.target();
  for (const std::string& part : {file.scratch(), file.name()})
    path += part.empty() ? "" : "/" + part;
  return path;
}

uint64_t file_named(const std::string& path) { return std::hash<std::string>()(path); }

std::vector<Load> loads_of(const Any& job, bool is_timed) {
  if (job.Is<pb::TreeJob>()) return loads_of(unpack<pb::TreeJob>(job), is_timed);
  if (job.Is<pb::MetaJob>()) return loads_of(unpack<pb::MetaJob>(job), is_timed);
  return loads_of(unpack<pb::FileJob>(job));
}

Any detail_of(const Any& job, const std::vector<uint64_t>& ops) {
  if (job.Is<pb::FileJob>()) return pack(pb::DiskDetail());
  const std::vector<Load> loads = loads_of(job, false);
  pb::TreeDetail tree;
  pb::MetaDetail meta;
  for (size_t worker = 0; worker < loads.size(); ++worker) {
    const Load& load = loads[worker];
    tree.add_files(load.first_op + (load.writes ? ops[worker] : load.ops));
    meta.add_entries(load.writes ? ops[worker] : load.ops);
  }
  return job.Is<pb::TreeJob>() ? pack(tree) : pack(meta);
}

pb::Histogram histogram_of(const Latencies& latencies) {
  pb::Histogram histogram;
  std::map<uint32_t, uint64_t> buckets;
  for (const auto& [latency, count] : latencies) {
    if (count == 0) continue;
    if (buckets.empty()) histogram.set_min(latency.count());
    histogram.set_max(latency.count());
    histogram.set_sum(histogram.sum() + (latency.count() * count));
    buckets[Histogram::bucket_of(latency.count())] += count;
  }
  for (const auto& [bucket, count] : buckets) {
    histogram.add_buckets(bucket);
    histogram.add_counts(count);
  }
  return histogram;
}

StorageWorker::StorageWorker(size_t client, const Load& load, Instant start, Nanos duration)
    : client_(client),
      load_(load),
      start_(start),
      deadline_(duration > 0ns ? start + duration : Instant::max()),
      request_began_(start),
      request_ends_(start) {
  load_.repeats = load.repeats && duration > 0ns;
  track_.set_start_at_ns(to_ns(start));
}

Filer::Request StorageWorker::next_request() const {
  // Primes, so that stepping by one meets every cell once.
  constexpr std::array<uint64_t, 7> kStrides = {1'000'003,  1'299'709,  15'485'863, 32'452'843,
                                                49'979'687, 67'867'967, 86'028'121};
  const uint64_t per_cell = std::max<uint64_t>(Filer::kCellBytes / load_.block, 1);
  const uint64_t cells = (load_.ops + per_cell - 1) / per_cell;
  const uint64_t in_pass = ops_ % load_.ops;
  // Each pass has an order of its own.
  const uint64_t stride =
      kStrides.at((ops_ / load_.ops + start_.time_since_epoch().count()) % kStrides.size());
  const uint64_t cell = in_pass / per_cell * (load_.is_random ? stride : 1) % cells;
  return {.client = client_,
          .cell = {load_.file, (load_.first_op / per_cell) + cell},
          .writes = load_.writes,
          .ops = std::min(per_cell - (in_pass % per_cell), load_.ops - in_pass),
          .block = load_.block,
          .depth = load_.depth};
}

void StorageWorker::step(Filer& filer) {
  const Instant now = due();
  if (now == deadline_ || (ops_ + request_ops_ >= load_.ops && !load_.repeats)) return stop(now);
  count_until(now);
  const Filer::Request request = next_request();
  const auto ops = static_cast<double>(request.ops);
  const Nanos from_memory =
      from_seconds(static_cast<double>(load_.block) / kOwnCacheBytesPerSecond);
  const Filer::Service service =
      load_.from_own_cache
          ? Filer::Service{now + (from_memory * static_cast<int64_t>(request.ops)), from_memory}
          : filer.serve(request, now);
  request_ops_ = request.ops;
  is_hit_ = service.is_hit;
  request_began_ = now;
  request_ends_ = service.done;
  if (load_.ops_per_s == 0) {
    latency_ = from_seconds(to_seconds(service.done - now) * load_.depth / ops);
    return;
  }
  const Instant last_due =
      start_ + from_seconds((static_cast<double>(ops_) + ops) / load_.ops_per_s);
  is_on_time_ = request_ends_ <= last_due;
  request_ends_ = std::max(request_ends_, last_due);
  latency_ = service.bare_latency + (request_ends_ - last_due);
}

uint64_t StorageWorker::ops_at(Instant now) const {
  if (now >= request_ends_) return ops_ + request_ops_;
  const double share =
      to_seconds(now - request_began_) / to_seconds(request_ends_ - request_began_);
  const double ops = share * static_cast<double>(request_ops_);
  return ops_ + static_cast<uint64_t>(is_on_time_ ? std::ceil(ops) : ops);
}

void StorageWorker::count_until(Instant now) {
  constexpr uint64_t kFinestShareOfLog = 100;
  const uint64_t ops = ops_at(now);
  latencies_[latency_] += ops - ops_;
  if (is_hit_) hit_ops_ += ops - ops_;
  ops_ = ops;
  request_ops_ = 0;
  const uint64_t elapsed = (now - start_).count();
  const uint64_t logged = track_.log_ns().empty() ? 0 : *track_.log_ns().rbegin();
  if (running_ && elapsed - logged <= elapsed / kFinestShareOfLog) return;
  track_.add_log_ns(elapsed);
  track_.add_log_ops(ops_);
  track_.add_log_bytes(bytes_of(ops_));
}

void StorageWorker::stop(Instant now) {
  if (!std::exchange(running_, false)) return;
  count_until(now);
  track_.set_end_at_ns(to_ns(now));
}

Instant StorageWorker::complete(Filer& filer, Instant now) {
  while (load_.completes && ops_ < load_.ops) {
    const Filer::Request request = next_request();
    now = filer.serve(request, now).done;
    ops_ += request.ops;
  }
  return now;
}

void StorageWorker::take_operations(Instant now, Latencies& latencies) {
  const uint64_t ops = running_ ? ops_at(now) : ops_;
  latencies[latency_] += ops - taken_ops_;
  taken_ops_ = ops;
}

}  // namespace lockstep::sim
